"""The user's project: its settings, its layout, and what each of its locks is made from."""
