"""Copying a project, so that its build backend writes nothing into the user's folder."""

import contextlib
import os
import shutil
from pathlib import Path

from wheelproof.artifacts.source_tree import open_source_tree
from wheelproof.system.process import Runner

_CACHES = frozenset([".tox", ".nox", "__pycache__"])
_CACHE_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


def copy_project(root: Path, runner: Runner) -> Path:
    """Copy the folder with what a backend may read around it: git's history, and files such as ../README.md."""
    root = root.resolve()
    top = _repository(root, runner)
    base = top or root.parent
    base_copy = runner.folder("project") / base.name
    copy = base_copy / root.relative_to(base)
    _copy_folder(root, copy, runner.scratch().resolve())
    if top is None:
        _link_neighbours(root, copy)
    elif top != root:
        _copy_rest_of_repository(top, base_copy, runner)
    return copy


def _repository(root: Path, runner: Runner) -> Path | None:
    """The top of the git checkout that tracks the project. For a submodule, that of its superproject."""
    for folder in (root, *root.parents):
        git = folder / ".git"
        is_submodule = git.is_file() and git.read_bytes().startswith(b"gitdir: ..")
        if git.exists() and not is_submodule:
            if folder == root or open_source_tree(root, runner).is_tracked:
                return folder
            return None
    return None


def _copy_folder(source: Path, copy: Path, scratch: Path) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        _copy_entry(path, copy / path.name, scratch)


def _copy_entry(path: Path, copy: Path, scratch: Path) -> None:
    """Copy a link, a file or a folder. Caches, sockets and what the backend could not read either are left out."""
    if path.is_symlink():
        shutil.copy2(path, copy, follow_symlinks=False)
    elif not os.access(path, os.R_OK):
        return
    elif path.is_file():
        shutil.copy2(path, copy)
    elif path.name == "objects" and ".git" in path.parts:
        _borrow_objects(path, copy)
    elif path.is_dir() and path != scratch and not _is_cache(path):
        _copy_folder(path, copy, scratch)


def _is_cache(folder: Path) -> bool:
    return folder.name in _CACHES or any(os.path.exists(folder / mark) for mark in _CACHE_MARKS)


def _borrow_objects(objects: Path, copy: Path) -> None:
    """Let git read the history where it is, since it can be far larger than the project."""
    (copy / "info").mkdir(parents=True)
    (copy / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")


def _copy_rest_of_repository(top: Path, top_copy: Path, runner: Runner) -> None:
    """Add every tracked file, since a version that comes from git would otherwise be marked as dirty."""
    for name in (".git", *open_source_tree(top, runner).paths):
        copy = top_copy / name
        if not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            _copy_entry(top / name, copy, runner.scratch())


def _link_neighbours(root: Path, copy: Path) -> None:
    with contextlib.suppress(OSError):  # the parent may be unreadable, and Windows may refuse links
        for path in root.parent.iterdir():
            if path != root:
                (copy.parent / path.name).symlink_to(path)
