"""Making, moving, verifying, comparing and exporting locks."""
