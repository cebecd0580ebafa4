"""Asking a build backend what its project depends on."""

from collections.abc import Sequence
from pathlib import Path

from wheelproof.engines.engine import EngineFailed
from wheelproof.engines.selection import Engines
from wheelproof.engines.view import IndexView
from wheelproof.formats.metadata import as_local_package
from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Place
from wheelproof.model.inputs import LocalPackage
from wheelproof.model.locks import Option
from wheelproof.project.project import Project
from wheelproof.system.files import shown


def ask_backend(project: Project, indexes: Indexes, engines: Engines, pyproject: Path) -> LocalPackage:
    """The project in this file's folder, as its wheel would be. Raises Defect if the backend fails."""
    place = Place(shown(pyproject))
    if not pyproject.exists():
        place = Place(shown(pyproject.with_name("setup.py")))
    view = IndexView(indexes.pool(), project.host.target(project.host.python))
    return backend_package(engines, view, pyproject.parent, place)


def backend_package(
    engines: Engines, view: IndexView, folder: Path, place: Place | None, options: Sequence[Option] = ()
) -> LocalPackage:
    """The project in a folder, with its build tools taken from `view`. Raises Defect if the backend fails."""
    try:
        metadata = engines.project_metadata(view, folder, options)
    except EngineFailed as failure:
        message = f"the build backend could not tell the project's dependencies:\n{failure}"
        hint = "reproduce it with `python -m build`, or name a built wheel with --wheel"
        raise Defect(Rule.BUILD_FAILED.at(place, message, hint)) from None
    return as_local_package(metadata, place)
