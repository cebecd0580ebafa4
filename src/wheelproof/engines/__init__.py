"""pip-tools and uv behind one Protocol, and the gateway through which they see the index."""
