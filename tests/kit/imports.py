"""A wheel's modules and a failed import of one of them, for tests that need no environment."""

from kit.packages import wheel
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.testenv.failures import Failure, FailureKind, Frame

LINUX = Target(Python.parse("3.11"), Platform.parse("manylinux_2_17_x86_64"))


def app_wheel(folder, files=None, **options):
    """Build and read a wheel of the package `app`. The names in `files` are relative to that package."""
    members = {"app/__init__.py": ""}
    for name, text in (files or {}).items():
        members[f"app/{name}"] = text
    package = wheel("app", files=members, **options)
    path = folder / package.filename
    path.write_bytes(package.content)
    return Wheel(open_archive(read_wheel(path)))


def raised(error=ValueError, message="no", *, at="app/a.py", line=1, kind=FailureKind.RAISED, **more):
    types = [base.__name__ for base in error.__mro__]
    frames = [Frame(at, line, "<module>")] if at else []
    return Failure(kind, message, frames, types, **more)


def not_found(module, **more):
    return raised(ModuleNotFoundError, f"No module named '{module}'", missing=module, **more)
