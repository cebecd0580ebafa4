"""Checks of artifacts that install and run nothing."""
