"""Requirements, lock, pylock and metadata text, to and from the model."""
