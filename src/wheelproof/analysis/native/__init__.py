"""Whether a wheel's native code can load everywhere that its tags promise. Nothing is run, so any host will do."""
