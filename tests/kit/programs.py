"""Programs that some tests need, and that a machine may lack."""

import ctypes
import shutil
import sys

import pytest


def require_git():
    if not shutil.which("git"):
        pytest.skip("needs git")


def is_wine():
    return sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
