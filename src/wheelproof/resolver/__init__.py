"""pip-tools and uv behind one Protocol, and the index proxy through which they see the real indexes."""
