"""The stages that commands share: gather or build, then lock, move and verify, then plan and check."""
