"""What is released: wheels, sdists and source trees, with their modules, guards and binaries."""
