"""Programs and abilities that some tests need, and that a machine may lack."""

import contextlib
import ctypes
import shutil
import sys

import pytest


def require_git():
    if not shutil.which("git"):
        pytest.skip("needs git")


def make_symlink(link, target):
    """Windows may refuse for want of a privilege, and Wine reports success but makes no link."""
    with contextlib.suppress(OSError):
        link.symlink_to(target)
    if not link.is_symlink():
        pytest.skip("needs symbolic links")


def is_wine():
    return sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
