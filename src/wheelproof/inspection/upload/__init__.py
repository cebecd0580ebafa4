"""The rules by which PyPI and `twine check --strict` refuse a file."""
