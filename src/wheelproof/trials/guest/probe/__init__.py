"""The probe, which imports each module as if it were the first thing that a program imports.

A package is imported once, and its process forks for each thing inside it, so a crash, an exit or a hang costs one
task. Each result is a line of Python literals, appended to a file.

`trials/probe_script.py` joins these files into one script, so they share a namespace and take names from each other
only with `from ... import`. Beyond that, they import only modules that are built in or that start-up has loaded:
anything more would hide a missing import in the wheel.
"""
