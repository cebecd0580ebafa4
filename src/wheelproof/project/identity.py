"""Whether a folder holds a wheel's project, as far as its files say without a build."""

import re
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.formats.metadata import parse_version
from wheelproof.formats.toml import table_at
from wheelproof.model.locks import LocalPackage
from wheelproof.project.config_files import ini_of, pyproject_of, text_of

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
    document = pyproject_of(root)
    tables = table_at(document, "project"), table_at(document, "tool", "poetry")
    return [_Identity(table["name"], table.get("version")) for table in tables if "name" in table]


def _from_setup_cfg(root: Path) -> list[_Identity]:
    table = table_at(ini_of(root / "setup.cfg"), "metadata")
    return [_Identity(table["name"], table.get("version"))] if "name" in table else []


def _from_setup_py(root: Path) -> list[_Identity]:
    return [_Identity(name) for name in _SETUP_NAME.findall(text_of(root / "setup.py"))]
