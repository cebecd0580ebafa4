"""Building a project's sdist and wheels, from a copy of its folder, and asking its backend what it depends on."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.dist.sdist import Sdist, open_sdist
from wheelproof.dist.source_tree import open_source_tree
from wheelproof.formats.metadata import as_local_package
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect, Place
from wheelproof.model.locks import LocalPackage, Option
from wheelproof.model.targets import Python
from wheelproof.project.context import Context
from wheelproof.project.identity import project_field
from wheelproof.resolver.protocol import BackendFailed, ResolverFailed
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.resolver.view import IndexView
from wheelproof.system.files import shown
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.process import Runner


@dataclass(frozen=True)
class WheelBuild:
    """One attempt to build a wheel, which has either the wheel or the failure."""

    interpreter: Interpreter
    wheel: LocalPackage | None = None
    failure: BackendFailed | None = None


def first_interpreter(
    context: Context, folder: Path, requires_python: str | None, preferred: Sequence[Python] = ()
) -> Interpreter:
    """With a build lock, only a Python that has one will do."""
    if build_lock := context.resolvers.build_lock:
        return build_lock.interpreter(folder)
    return context.interpreter(requires_python, preferred)


def _tools(
    context: Context, interpreter: Interpreter, folder: Path | None
) -> contextlib.AbstractContextManager[IndexView]:
    """The build tools, for a block that builds the project in `folder`: the locked ones, or else the index's."""
    if context.resolvers.build_lock:
        return context.resolvers.build_lock.for_project(interpreter.python, folder)
    return contextlib.nullcontext(IndexView(context.indexes.pool(), context.host.target(interpreter.python)))


def _label(context: Context, folder: Path) -> str:
    if folder == context.settings.root:
        return "the project"
    return f"the project in {shown(folder)}"


def build_sdist(context: Context, folder: Path) -> Path:
    """Build a project's sdist, from a copy of its folder. Raises Defect if that fails."""
    _require_buildable(folder)
    interpreter = first_interpreter(context, folder, project_field(folder, "requires-python"))
    source = copy_project(folder, context.runner)
    try:
        with _tools(context, interpreter, folder) as view:
            return context.resolvers.build_one(view, source, "sdist", interpreter.executable)
    except BackendFailed as failure:
        raise Defect(Rule.BUILD_FAILED.at(None, f"{_label(context, folder)} does not build:\n{failure}")) from None


def build_wheels(
    context: Context, sdist: Sdist, interpreters: Iterable[Interpreter], folder: Path | None = None
) -> Iterator[WheelBuild]:
    """Build with each interpreter that no earlier wheel serves, so once if the wheel is pure or abi3.

    If the first build fails, no other is tried. `folder` is the project that the sdist was built from.
    """
    tag_sets: list[str] = []
    for interpreter in interpreters:
        target = context.host.target(interpreter.python)
        if any(target.rank(tags) is not None for tags in tag_sets):
            continue
        build = build_from_sdist(context, sdist, interpreter, folder)
        if build.wheel and build.wheel.tags in tag_sets:
            continue
        yield build
        if build.wheel:
            tag_sets.append(build.wheel.tags or "")
        elif not tag_sets:
            return


def build_from_sdist(
    context: Context, sdist: Sdist, interpreter: Interpreter, folder: Path | None = None
) -> WheelBuild:
    """Build one wheel from a fresh copy of the sdist. Raises Defect if no installer would take that wheel."""
    source = _unpacked(context.runner, sdist)
    try:
        with _tools(context, interpreter, folder) as view:
            path = context.resolvers.build_one(view, source, "wheel", interpreter.executable)
    except BackendFailed as failure:
        return WheelBuild(interpreter, failure=failure)
    try:
        return WheelBuild(interpreter, replace(read_wheel(path), place=Place(path.name)))
    except Defect as defect:
        raise defect.in_file(path.name) from None


def _require_buildable(root: Path) -> None:
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError("no wheel was named, and there is no pyproject.toml or setup.py to build one from")


def build_member(resolvers: Resolvers, view: IndexView, folder: Path, python: str) -> Path:
    """Build the wheel of a workspace's member that another one needs, from its sdist. Raises BackendFailed."""
    sdist = resolvers.build_one(view, copy_project(folder, resolvers.runner), "sdist", python)
    return resolvers.build_one(view, _unpacked(resolvers.runner, open_sdist(sdist)), "wheel", python)


def unpacked(runner: Runner, sdist: Path) -> Path:
    """A fresh folder with the sdist's files."""
    return _unpacked(runner, open_sdist(sdist))


def _unpacked(runner: Runner, sdist: Sdist) -> Path:
    folder = runner.folder("sdist") / sdist.top
    sdist.unpack(folder)
    return folder


def ask_backend(context: Context, pyproject: Path) -> LocalPackage:
    """The project in this file's folder, as its wheel would be. Raises Defect if the backend fails."""
    place = Place(shown(pyproject if pyproject.exists() else pyproject.with_name("setup.py")))
    view = IndexView(context.indexes.pool(), context.host.target(context.host.python))
    return backend_package(context.resolvers, view, pyproject.parent, place)


def backend_package(
    resolvers: Resolvers, view: IndexView, folder: Path, place: Place | None, options: Sequence[Option] = ()
) -> LocalPackage:
    """The project in a folder, with its build tools taken from `view`. Raises Defect if the backend fails."""
    try:
        metadata = resolvers.project_metadata(view, folder, options)
    except ResolverFailed as failure:
        message = f"the build backend could not tell the project's dependencies:\n{failure}"
        hint = "reproduce it with `python -m build`, or name a built wheel with --wheel"
        raise Defect(Rule.BUILD_FAILED.at(place, message, hint)) from None
    return as_local_package(metadata, place)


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
