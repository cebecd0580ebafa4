"""Real parts for the tests: wheels built from dicts, an index on loopback, and a project to run the command in."""

from kit.packages import Package, entry, sdist, wheel
from kit.project import HERE, ROOT, STORED, Project
from kit.server import Server

__all__ = ["HERE", "ROOT", "STORED", "Package", "Project", "Server", "entry", "sdist", "wheel"]
