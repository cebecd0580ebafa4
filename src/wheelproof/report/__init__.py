"""Collecting a run's results, and one renderer for each output format."""
