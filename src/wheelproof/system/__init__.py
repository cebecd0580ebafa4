"""This machine: its processes, threads, interpreters, files and secrets."""
