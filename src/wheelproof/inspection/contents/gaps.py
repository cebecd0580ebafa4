"""The files of a wheel's packages that something else has and the wheel lacks."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from wheelproof.artifacts.modules import Modules, is_private, module_of
from wheelproof.inspection.contents import kinds
from wheelproof.inspection.contents.mentions import Mentions
from wheelproof.inspection.contents.references import Origin, Reference
from wheelproof.model.findings import Severity


@dataclass(frozen=True)
class Gap:
    """One file, or one whole folder, that was left out."""

    path: str  # a folder's has a final slash
    files: tuple[str, ...]
    reference: Reference
    evidence: str | None  # that the wheel needs it
    severity: Severity


def find_gaps(modules: Modules, references: Sequence[Reference]) -> list[Gap]:
    """Compare the wheel with each reference. A gap that several of them show is put down to the first."""
    comparison = _Comparison(modules, references)
    gaps: dict[str, Gap] = {}
    for reference in references:
        for gap in comparison.gaps(reference):
            if gap.path not in gaps or (gap.evidence and not gaps[gap.path].evidence):
                gaps[gap.path] = gap
    return list(gaps.values())


class _Comparison:
    def __init__(self, modules: Modules, references: Sequence[Reference]) -> None:
        self._modules = modules
        self._origins = {reference.origin for reference in references}
        self._mentions = Mentions(modules)
        self._shipped = set(modules.archive.installed)
        self._folders = {str(folder) for path in self._shipped for folder in PurePosixPath(path).parents}
        self._kinds = set(map(_kind, self._shipped))
        self._is_split = modules.archive.is_split

    def gaps(self, reference: Reference) -> Iterator[Gap]:
        is_earlier = reference.origin is Origin.EARLIER
        lost = reference.lost_package
        tree_decides = is_earlier and Origin.TREE in self._origins
        if lost and not self._is_split and not tree_decides:
            yield Gap(lost, (lost,), reference, "it is the project's whole package", "error")
        for path, absent in self._absent(reference).items():
            files = tuple(file for file in absent if not kinds.need_not_ship(file, self._modules))
            if not files:
                continue
            if _is_build_folder(path, absent) and not _first_mention(self._mentions.by_name, files):
                continue
            evidence = self._evidence(path, files, is_earlier=is_earlier)
            if evidence and not self._is_split:
                yield Gap(path, files, reference, evidence, "error")
            elif self._deserves_warning(files, is_earlier=is_earlier):
                yield Gap(path, files, reference, evidence, "warning")

    def _absent(self, reference: Reference) -> dict[str, list[str]]:
        """The files that the wheel lacks, each under its outermost folder that the wheel lacks, or else itself."""
        groups: dict[str, list[str]] = {}
        for path in sorted(reference.paths - self._shipped):
            lacking = [folder for folder in PurePosixPath(path).parents if str(folder) not in self._folders]
            outermost = f"{lacking[-1]}/" if lacking else path
            groups.setdefault(outermost, []).append(path)
        return groups

    def _evidence(self, path: str, files: Sequence[str], *, is_earlier: bool) -> str | None:
        """What shows that the wheel needs one of these files, as a clause for a message."""
        mentions = self._mentions
        data = [file for file in files if not module_of(file)]
        # Code goes on naming a module that was removed on purpose, to say where it went.
        named = data if is_earlier else files
        evidence = _first_mention(mentions.in_metadata, files) or _first_mention(mentions.by_name, named)
        if evidence:
            return evidence
        if any(posixpath.basename(file) == "__init__.py" for file in files):
            return None
        if is_earlier:
            data = [file for file in data if _kind(file) not in self._kinds]
        if evidence := _first_mention(mentions.by_pattern, data):
            return evidence
        if path.endswith("/") and not all(map(kinds.is_seldom_read, data)):
            return mentions.by_folder(path.removesuffix("/"))
        return None

    def _deserves_warning(self, files: Sequence[str], *, is_earlier: bool) -> bool:
        files = [file for file in files if not kinds.is_seldom_read(file)]
        if not is_earlier:
            return bool(files)
        return any(map(self._may_be_lost_by_mistake, files))

    def _may_be_lost_by_mistake(self, path: str) -> bool:
        """Judge a file of the release before. If the sources still have it, they show the gap themselves."""
        if Origin.TREE in self._origins:
            return False
        if posixpath.basename(path) == "py.typed":
            return True  # the mistake that drops it from a wheel drops it from the sdist too
        if Origin.SDIST in self._origins:
            return False
        if module := module_of(path):
            return not is_private(module)
        return _kind(path) not in self._kinds


def _first_mention(search: Callable[[str], str | None], files: Sequence[str]) -> str | None:
    for file in files:
        if mention := search(file):
            return mention
    return None


def _kind(path: str) -> tuple[str, str]:
    """Files of one folder and suffix are packaged by one rule, so if one ships then the others were not forgotten."""
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _is_build_folder(path: str, files: Sequence[str]) -> bool:
    """Whether a folder holds the sources of native code, with whatever else such a project has."""
    return path.endswith("/") and f"{path}__init__.py" not in files and any(map(kinds.is_build_source, files))
