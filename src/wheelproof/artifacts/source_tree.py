"""A project's folder, as an Artifact."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelproof.artifacts.artifact import digest_of
from wheelproof.model.errors import UsageError
from wheelproof.system.files import shown
from wheelproof.system.process import Runner

_GIT_SECONDS = 120
_NEVER_SOURCE = frozenset([".git", ".hg", ".svn", ".tox", ".nox", "__pycache__"])


@dataclass(frozen=True)
class SourceTree:
    root: Path
    paths: frozenset[str]
    is_tracked: bool  # git listed the paths, so they include no stray build output

    @cached_property
    def digests(self) -> dict[str, str]:
        return {path: self._digest(path) for path in sorted(self.paths)}

    def read(self, path: str) -> bytes:
        if path not in self.paths:
            raise KeyError(path)
        try:
            return (self.root / path).read_bytes()
        except OSError as error:
            raise _unreadable(self.root / path, error) from None

    def _digest(self, path: str) -> str:
        try:
            with (self.root / path).open("rb") as stream:
                return digest_of(stream)
        except OSError as error:
            raise _unreadable(self.root / path, error) from None


def open_source_tree(root: Path, runner: Runner) -> SourceTree:
    """List the files that git tracks in a folder. If it tracks none, list all but caches and virtual environments."""
    if not root.is_dir():
        raise UsageError(f"{shown(root)} is not a folder")
    tracked = _tracked(root, runner)
    # A tracked file may have been deleted, and a link may lead to a folder or to nothing.
    paths = frozenset(path for path in tracked or _walk(root) if os.path.isfile(root / path))
    return SourceTree(root, paths, is_tracked=bool(tracked))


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


def _unreadable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"cannot read {shown(path)}: {error.strerror}")
