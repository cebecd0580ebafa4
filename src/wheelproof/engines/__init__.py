"""pip-tools and uv behind one Protocol, the interpreters they run under, and the one subprocess helper."""
