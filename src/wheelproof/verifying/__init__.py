"""Checking a lock against what an index says, for any target."""
