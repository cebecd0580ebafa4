"""Python source and binaries, without running them."""
