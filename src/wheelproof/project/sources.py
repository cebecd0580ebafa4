"""Gathering what a project says about where its packages come from."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.formats.metadata import ARCHIVE_SUFFIXES, filename_in
from wheelproof.formats.sources import (
    direct_origin,
    index_option,
    pdm_sources,
    poetry_sources,
    uv_indexes,
    uv_sources,
)
from wheelproof.formats.toml import Table, table_at
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.locks import Option
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.sources import Sources, StatedSource
from wheelproof.project.config_files import pyproject_of, toml_of
from wheelproof.project.layout import LockSpec
from wheelproof.project.lock_inputs import readable_inputs
from wheelproof.project.main_lock import tool_lock_paths
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.workspace import find_workspace
from wheelproof.system.files import shown, url_path


def project_sources(project: Project, named: LockSpec | None = None) -> Sources:
    """The `sources` setting, then the tools' tables of the project, its workspace and the folders that it requires.

    `named` has the inputs that the command line names. Raises UsageError for a malformed table.
    """
    root = project.settings.root
    sources = _of_settings(project.settings)
    folders = [root, *_input_folders(project, named)]
    if workspace := project.workspace:
        folders += [workspace.root, *(member.folder for member in workspace.members)]
    seen = set()
    for folder in folders:  # which grows
        if folder in seen:
            continue
        seen.add(folder)
        own = _of_tools(folder)
        if folder != root and not (workspace and folder == workspace.root):
            own = Sources(own.tables)  # as in the tools, only the project chooses the indexes for all packages
        sources += own
        folders += [Path(each.origin.path) for each in sources.stated if isinstance(each.origin, FolderOrigin)]
    return sources


def _of_settings(settings: Settings) -> Sources:
    """A name comes before any pattern."""
    place = Place(shown(settings.root / "pyproject.toml"))
    entries = sorted(settings.sources, key=lambda entry: "*" in entry[0])
    return Sources(tuple((StatedSource(name, _origin(where, settings.root), place),) for name, where in entries))


def _origin(where: str, root: Path) -> Option | ArchiveOrigin | GitOrigin | FolderOrigin:
    path = url_path(where) if where.startswith("file:") else Path(where)
    is_project = any(os.path.isfile(path / name) for name in ("pyproject.toml", "setup.py"))
    if is_project or where.startswith("git+") or filename_in(where).endswith(ARCHIVE_SUFFIXES):
        return direct_origin(path.as_uri() if path.is_absolute() else where, root)
    is_flat = os.path.isdir(path) and any(name.endswith(ARCHIVE_SUFFIXES) for name in os.listdir(path))
    return index_option(str(path) if is_flat else where, root, is_flat=is_flat)


def _of_tools(folder: Path) -> Sources:
    path = folder / "pyproject.toml"
    place = Place(shown(path))
    try:
        tools = Table(table_at(pyproject_of(folder), "tool"), "tool.")
        uv = tools.table("uv")
        sources, named = uv_indexes(uv, folder)
        if own_file := toml_of(folder / "uv.toml"):
            sources, _ = uv_indexes(Table(own_file), folder)
        if "sources" in uv and not uv.flag("no-sources"):
            sources += uv_sources(uv, _workspace_indexes(folder) | named, place, folder)
        sources += poetry_sources(tools.table("poetry"), place, folder)
        return sources + pdm_sources(tools.table("pdm"), place, folder)
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from None


def _workspace_indexes(folder: Path) -> dict[str, Option]:
    """A member's source may name an index of the workspace's root."""
    workspace = find_workspace(folder)
    if not workspace:
        return {}
    _, named = uv_indexes(Table(table_at(pyproject_of(workspace.root), "tool", "uv")), workspace.root)
    return named


def _input_folders(project: Project, named: LockSpec | None) -> list[Path]:
    """The projects that locks are made from, as a pyproject.toml or as a line such as `-e ./lib`."""
    specs = [*project.layout.specs(), *filter(None, [named])]
    folders = [path.parent for spec in specs for path in spec.inputs if path.suffix == ".toml"]
    offline = replace(project, reader=replace(project.reader, fetch=None))
    for inputs in readable_inputs(offline, specs):
        folders += [Path(tree.origin.path) for tree in inputs.trees if isinstance(tree.origin, FolderOrigin)]
    return folders


def locked_pins(project: Project) -> list[Pin]:
    """The pins of all the project's locks. Their hashes say which index each package has come from so far."""
    pins: list[Pin] = []
    layout = project.layout
    own = [path for spec in layout.specs() for path in layout.existing(spec)]
    for path in (*own, *tool_lock_paths(layout.root)):
        with contextlib.suppress(UsageError):  # which is for a run about that lock to report
            pins += read_lock(path, project.reader).pins
    return pins
