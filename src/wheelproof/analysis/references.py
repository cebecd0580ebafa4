"""What a wheel is compared with, each as the paths that it would put in site-packages."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from packaging.utils import canonicalize_name

from wheelproof.analysis.module_names import module_of
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import site_path
from wheelproof.dist.source_tree import SourceTree

_END_OF_NAME = re.compile(r"[^\w.-]")
_USUAL_ROOTS = ("", "src/", "lib/", "python/")
_NOT_A_ROOT = re.compile(r"(^|/)(_?build|dist|tests?|docs?|examples?|site-packages|node_modules|\.[^/]+)/")
_UNTRACKED_OUTPUT = re.compile(r"/(_?build|dist|target|node_modules|htmlcov|_?cache|[^/]+\.egg-info)/|\.log$")


class ReferenceKind(Enum):
    TREE = auto()
    SDIST = auto()
    SIBLING = auto()
    EARLIER = auto()


@dataclass(frozen=True)
class Reference:
    kind: ReferenceKind
    label: str  # how a message names it
    paths: frozenset[str]  # within the wheel's packages
    lost_package: str | None = None  # the project's own package or module, if it has that and the wheel does not


def package_folders(wheel: Wheel) -> tuple[str, ...]:
    """The folders that are the wheel's alone, each with a final slash."""
    roots = [root for root in wheel.roots if not wheel.is_stray(root.partition(".")[0])]
    return tuple(f"{root.replace('.', '/')}/" for root in roots)


def from_tree(wheel: Wheel, tree: SourceTree) -> Reference:
    paths = tree.paths
    if not tree.is_tracked:
        paths = frozenset(path for path in paths if not _UNTRACKED_OUTPUT.search(path))
    return from_sources(wheel, paths, ReferenceKind.TREE, "the source tree")


def from_sources(wheel: Wheel, paths: Collection[str], kind: ReferenceKind, label: str) -> Reference:
    """Find the wheel's packages among the files of a source tree or an sdist."""
    roots = {folder: _source_root(wheel, folder, paths) for folder in package_folders(wheel)}
    found: set[str] = set()
    for folder, root in roots.items():
        if root is not None:
            found.update(path.removeprefix(root) for path in paths if path.startswith(root + folder))
    lost = None
    if None not in roots.values():  # otherwise the build may have renamed the package
        lost = _lost_package(wheel, paths, [*_USUAL_ROOTS, *filter(None, roots.values())])
    return Reference(kind, label, frozenset(found), lost)


def from_sibling(wheel: Wheel, sibling: Archive) -> Reference:
    members = [member for member in sibling.members if member not in sibling.binaries]
    return _from_wheel(wheel, members, ReferenceKind.SIBLING, sibling.path.name, is_same_project=True)


def from_earlier(wheel: Wheel, members: Iterable[str], label: str, requires: Collection[str]) -> Reference:
    """Take the listing of a published wheel. `requires` has the names of its dependencies.

    With no package in common, only the same dependencies show that it is not a namesake, or a project since renamed.
    """
    own = wheel.package.dependency_names
    is_same_project = bool(own) and not package_folders(wheel) and own <= set(requires)
    return _from_wheel(wheel, members, ReferenceKind.EARLIER, label, is_same_project=is_same_project)


def dependency_names(requirements: Iterable[str]) -> set[str]:
    """The names in a published wheel's requirements, which need not be valid."""
    return {canonicalize_name(_END_OF_NAME.split(text.strip())[0]) for text in requirements}


def _from_wheel(
    wheel: Wheel, members: Iterable[str], kind: ReferenceKind, label: str, *, is_same_project: bool
) -> Reference:
    installed = set(filter(None, map(site_path, members)))
    folders = package_folders(wheel)
    shared = frozenset(path for path in installed if path.startswith(folders))
    lost = _lost_package(wheel, installed, [""]) if is_same_project else None
    return Reference(kind, label, shared, lost)


def _source_root(wheel: Wheel, folder: str, paths: Collection[str]) -> str | None:
    """The folder, such as `src/`, below which most of a package's files are found."""
    shipped = {path for path in wheel.archive.installed if path.startswith(folder)}
    if shipped:
        shipped.add(f"{folder}__init__.py")
    else:  # it is a single module
        shipped.add(f"{folder.removesuffix('/')}.py")
    package_start = re.compile(rf"(?<![^/]){re.escape(folder.removesuffix('/'))}")
    votes: Counter[str] = Counter()
    for path in paths:
        for match in package_start.finditer(path):
            root = path[: match.start()]
            if path.removeprefix(root) in shipped and not _NOT_A_ROOT.search(root):
                votes[root] += 1
    return min(votes, key=lambda root: (-votes[root], len(root), root), default=None)


def _lost_package(wheel: Wheel, paths: Collection[str], roots: Iterable[str]) -> str | None:
    """The package or module that is named like the project, if the wheel has none of that name."""
    project = wheel.name
    if any(canonicalize_name(name) == project for name in wheel.modules):
        return None
    # Beside other code, a lone file of that name is likely a launcher.
    has_code = bool(package_folders(wheel)) or any("/scripts/" in member for member in wheel.archive.members)
    for root in roots:
        for path in sorted(path.removeprefix(root) for path in paths if path.startswith(root)):
            if not path.endswith(".py") or canonicalize_name(module_of(path) or "") != project:
                continue
            if path.endswith("/__init__.py"):
                return f"{posixpath.dirname(path)}/"
            if not has_code:
                return path
    return None
