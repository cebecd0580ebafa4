"""Telling a wheel's private copies of other projects from its own code."""

import re

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules, is_private, lineage

# What a copy keeps of its origin: a licence, its metadata, or the list of pins that the `vendoring` tool works from.
_PROVENANCE = re.compile(r"(?i)(LICEN[CS]E|COPYING)(?!.*\.py[ci]?$)[^/]*|[^/]+\.(dist|egg)-info/.+|vendor(ed)?\.txt")


def vendored_package(modules: Modules, module: str) -> str | None:
    """Name the outermost package around a private module that is named for vendored code, and shows that it is.

    A licence alone is not enough. A fork that the wheel maintains has one too, and must be complete.
    """
    if not is_private(module):
        return None
    for package in lineage(module):
        if not names.VENDOR_FOLDERS.search(f"{package}."):
            continue
        folder = package.replace(".", "/") + "/"
        inside = (path.removeprefix(folder) for path in modules.archive.installed if path.startswith(folder))
        if any(map(_PROVENANCE.fullmatch, inside)):
            return package
    return None
