"""Dotted names, and the module that a path in site-packages would be."""

import re

_MODULE_FILE = re.compile(r"(?P<stem>[^.]+)\.(py|pyc|(?:[\w-]+\.)?(?:so|pyd))")
_NUMBERED_FILE = re.compile(r"\d\w*\.py")  # such as a migration, which only importlib can name


def lineage(name: str) -> list[str]:
    """A module after the packages above it: a, a.b and a.b.c for a.b.c."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def is_within(name: str, package: str) -> bool:
    return name == package or name.startswith(f"{package}.")


def is_private(name: str) -> bool:
    return any(part.startswith("_") and part != "__main__" for part in name.split("."))


def module_of(path: str) -> str | None:
    """The module that a path in site-packages would be."""
    *folders, file = path.split("/")
    match = _MODULE_FILE.fullmatch(file)
    if not match:
        return None
    parts = list(folders)
    if match["stem"] != "__init__":
        parts.append(match["stem"])
    if not parts or "__pycache__" in parts or not all(map(str.isidentifier, folders)):
        return None
    is_numbered = folders and _NUMBERED_FILE.fullmatch(file)
    if not parts[-1].isidentifier() and not is_numbered:
        return None
    return ".".join(parts)


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]
