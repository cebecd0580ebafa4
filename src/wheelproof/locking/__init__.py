"""What to resolve, merging platforms into one file, and the move."""
