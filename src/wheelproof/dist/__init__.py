"""What is released: wheels, sdists and source trees, as files."""
