"""From an EnvSpec to an environment, the guest program that runs in it, and why something failed there."""
