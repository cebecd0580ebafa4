"""Testing a wheel: its archive, a clean install, every import, then the user's tests."""
