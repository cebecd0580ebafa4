"""Files that run inside the environment under test. They use the standard library alone, back to Python 3.8."""
