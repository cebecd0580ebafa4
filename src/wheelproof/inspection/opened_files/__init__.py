"""Files that a wheel's code opens beside itself, and that the wheel does not have."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.paths import SITE_PACKAGES, is_test_file, is_test_path, site_path, with_folders
from wheelproof.inspection.opened_files.call_sites import EXISTENCE_TESTS, CallSite, Certainty
from wheelproof.inspection.opened_files.file_uses import CallIndex, PathUse
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place, Severity

_FILLS_A_FOLDER = ("extract", "extractall", "unpack_archive", "copy", "copy2", "copytree", "move")
_FURTHEST_CALLER = 3


@dataclass
class MissingFiles:
    """The findings, by whether importing their module would show them."""

    at_import: list[Finding] = field(default_factory=list)
    later: list[Finding] = field(default_factory=list)


def missing_files(modules: Modules, is_skipped: Callable[[str], object]) -> MissingFiles:
    """Report each absent file once, at the line that is surest to open it."""
    search = _Search(modules)
    openings = [opening for opening in search.failing() if not is_skipped(opening.site.context.scope.module.name)]
    missing = MissingFiles()
    reported = set()
    for opening in sorted(openings, key=_precedence):
        if opening.path in reported:
            continue
        reported.add(opening.path)
        finding = _finding(modules, opening)
        if _runs_at_import(opening.site):
            missing.at_import.append(finding)
        else:
            missing.later.append(finding)
    return missing


class _Search:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._calls = CallIndex(modules)
        self._uses = self._calls.uses()

    def failing(self) -> Iterator[PathUse]:
        for opening in self._uses.openings:
            if self._may_be_there(opening.path) or self._is_for_tests_or_another_wheel(opening.site):
                continue
            if not self._is_provided_for(opening) and not self._is_guarded(opening.site):
                yield opening

    @cached_property
    def _present(self) -> set[str]:
        """Every file and folder that the wheel puts in site-packages, and the folders above."""
        installed = filter(None, map(site_path, self._modules.archive.members))
        return with_folders(SITE_PACKAGES + path for path in installed)

    def _may_be_there(self, path: str) -> bool:
        if path in self._present or "/__pycache__" in path or ".dist-info/" in path:
            return True
        if not path.startswith(SITE_PACKAGES):
            # Where the wheel's other files go, as seen from site-packages, depends on the system.
            elsewhere = [member for member in self._modules.archive.members if site_path(member) is None]
            return any(posixpath.basename(path) in member.split("/") for member in elsewhere)
        folder = posixpath.dirname(path.removeprefix(SITE_PACKAGES)).replace("/", ".")
        if not folder or self._modules.owns(folder):
            return False
        top = folder.partition(".")[0]
        dependencies = self._modules.archive.wheel.dependency_names
        return any(top in self._modules.all or names.could_supply(name, top) for name in dependencies)

    def _is_for_tests_or_another_wheel(self, site: CallSite) -> bool:
        module = site.context.scope.module
        if is_test_path(module.path or "") or is_test_file(module.path or ""):
            return True
        return not self._modules.is_pure and names.mentions_another_system(module.name, sys_platform="")

    def _is_provided_for(self, opening: PathUse) -> bool:
        """Whether the code may test for the path, or create it."""
        if posixpath.basename(opening.path) in self._uses.written_names:
            return True
        for path, site in self._uses.handled:
            if path == opening.path:
                return True
            if site.name in EXISTENCE_TESTS and site.context.scope is opening.site.context.scope:
                return True
            if opening.path.startswith(f"{path}/") and self._may_fill(path, site):
                return True
        return False

    def _may_fill(self, folder: str, site: CallSite) -> bool:
        if site.name in _FILLS_A_FOLDER:
            return True
        return folder not in self._present and site.name in ("mkdir", "makedirs", *EXISTENCE_TESTS)

    def _is_guarded(self, site: CallSite, distance: int = 0) -> bool:
        """Whether a guard stands over the call, or over every call of its function."""
        function = site.context.function
        if site.context.certainty is Certainty.GUARDED:
            return True
        if function is None or distance == _FURTHEST_CALLER or self._is_entry_point(site):
            return False
        callers = list(self._calls.calls_of(function))
        return bool(callers) and all(self._is_guarded(caller, distance + 1) for caller in callers)

    def _is_entry_point(self, site: CallSite) -> bool:
        called = (site.context.scope.module.name, site.context.function)
        return any((entry.module, entry.attribute) == called for entry in self._modules.archive.entry_points)


def _runs_at_import(site: CallSite) -> bool:
    return site.context.function is None and not site.context.scope.module.name.endswith(".__main__")


def _precedence(opening: PathUse) -> tuple[object, ...]:
    site = opening.site
    return -site.context.certainty, not _runs_at_import(site), site.context.scope.module.name, site.line


def _severity(modules: Modules, site: CallSite) -> Severity:
    if modules.archive.is_split or site.context.certainty is not Certainty.SURE:
        return "warning"
    return "error"


def _finding(modules: Modules, opening: PathUse) -> Finding:
    module = opening.site.context.scope.module
    path = posixpath.relpath(opening.path, SITE_PACKAGES)
    message = f"{module.name} opens {path}, which is not in the wheel"
    hint = None
    if path.partition("/")[0] not in modules.all:
        message = f"{module.name} opens {path}, which is outside its package and not in the wheel"
        hint = "move the file into the package, and include it in the build as package data"
    return Rule.FILE_MISSING.at(
        Place(module.path or "", opening.site.line),
        message,
        hint,
        package=modules.archive.wheel.name,
        module=module.name,
        severity=_severity(modules, opening.site),
    )
