"""Comparing a wheel with the other places that hold its files."""
