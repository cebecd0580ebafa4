"""Importing a wheel's modules for a target that is not run, by evaluating their source."""
