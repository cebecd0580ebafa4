"""Listing the files in a project's folder."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.system.files import shown
from wheelproof.system.process import Runner

_GIT_SECONDS = 120
_NEVER_SOURCE = frozenset([".git", ".hg", ".svn", ".tox", ".nox", "__pycache__"])


@dataclass(frozen=True)
class SourceTree:
    paths: frozenset[str]  # from its root, with forward slashes
    is_tracked: bool  # git listed the paths, so they include no stray build output


def open_source_tree(root: Path, runner: Runner) -> SourceTree:
    """List the files that git tracks in a folder. If it tracks none, list all but caches and virtual environments."""
    if not root.is_dir():
        raise UsageError(f"{shown(root)} is not a folder")
    tracked = _tracked(root, runner)
    # A tracked file may have been deleted, and a link may lead to a folder or to nothing.
    paths = frozenset(path for path in tracked or _walk(root) if os.path.isfile(root / path))
    return SourceTree(paths, is_tracked=bool(tracked))


def _tracked(root: Path, runner: Runner) -> list[str]:
    git = shutil.which("git")
    if not git:
        return []
    finished = runner.run([git, "ls-files", "-z", "--recurse-submodules"], timeout=_GIT_SECONDS, cwd=root)
    if finished.status != 0:
        return []
    return [os.fsdecode(name) for name in finished.data.split(b"\0") if name]


def _walk(root: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if _may_be_source(Path(parent, name))]
        for name in files:
            yield Path(parent, name).relative_to(root).as_posix()


def _may_be_source(folder: Path) -> bool:
    return folder.name not in _NEVER_SOURCE and not os.path.exists(folder / "pyvenv.cfg")
