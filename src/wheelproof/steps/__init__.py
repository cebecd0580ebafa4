"""The commands' steps: each applies the settings to the layers below and records what happened."""
