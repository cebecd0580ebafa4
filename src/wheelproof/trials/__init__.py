"""Installing a wheel in an empty environment, importing every module, and running the user's tests."""
