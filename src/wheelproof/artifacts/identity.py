"""Which project a folder holds, as far as its files say without a build."""

import configparser
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.formats.metadata import parse_version
from wheelproof.model.locks import LocalPackage

_SETUP_NAME = re.compile(r"""(?im)(?:^|[\s(,])(?:package_|project_)?name\s*=\s*["']([\w.-]+)["']""")


class _Identity(NamedTuple):
    name: object
    version: object = None


def is_source_of(root: Path, wheel: LocalPackage) -> bool:
    """Whether the folder is the wheel's project, and states no other version than the wheel's."""
    for identity in _from_pyproject(root) or _from_setup_cfg(root) or _from_setup_py(root):
        if canonicalize_name(str(identity.name)) != wheel.name:
            continue
        version = parse_version(str(identity.version))
        if not version or not wheel.version or not any(version.release):  # a build replaces 0.0.0
            return True
        return version.release == wheel.version.release
    return False


def _from_pyproject(root: Path) -> list[_Identity]:
    try:
        document = tomllib.loads(_text(root / "pyproject.toml"))
    except (tomllib.TOMLDecodeError, RecursionError):
        return []
    tools = document.get("tool")
    poetry = tools.get("poetry") if isinstance(tools, dict) else None
    tables = [table for table in (document.get("project"), poetry) if isinstance(table, dict)]
    return [_Identity(table["name"], table.get("version")) for table in tables if "name" in table]


def _from_setup_cfg(root: Path) -> list[_Identity]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(_text(root / "setup.cfg"))
        return [_Identity(parser.get("metadata", "name"), parser.get("metadata", "version", fallback=None))]
    except configparser.Error:
        return []


def _from_setup_py(root: Path) -> list[_Identity]:
    return [_Identity(name) for name in _SETUP_NAME.findall(_text(root / "setup.py"))]


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
