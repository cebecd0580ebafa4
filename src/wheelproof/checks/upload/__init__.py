"""The public index would take each file."""
