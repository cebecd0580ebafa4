"""Each module imports on its own, and so do the entry points, the start-up hooks and the script files."""
