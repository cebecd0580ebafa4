"""Building the project's wheel."""

from dataclasses import replace

from wheelproof.engines.engine import EngineFailed
from wheelproof.engines.selection import Engines
from wheelproof.engines.view import IndexView
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.index.indexes import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import LocalPackage
from wheelproof.project.project import Project


def build_project(project: Project, indexes: Indexes, engines: Engines) -> LocalPackage:
    """Build the sdist, and from that the wheel. Raises Defect if either fails."""
    root = project.settings.root
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError("no wheel was named, and there is no pyproject.toml or setup.py to build one from")
    target = project.host.target(project.host.python)
    view = IndexView(indexes.pool(), target)
    try:
        path = engines.build(view, root)
    except EngineFailed as failure:
        raise Defect(Rule.BUILD_FAILED.at(None, f"the project does not build:\n{failure}")) from None
    return replace(read_wheel(path), place=Place(path.name))  # its folder is a temporary one
