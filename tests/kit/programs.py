"""Programs that some tests need, and that a machine may lack."""

import shutil

import pytest


def require_git():
    if not shutil.which("git"):
        pytest.skip("needs git")
