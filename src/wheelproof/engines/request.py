"""The requirements files that an engine is given to read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelproof.engines.documents import as_text
from wheelproof.engines.engine import Resolution
from wheelproof.engines.view import IndexView
from wheelproof.model.errors import Defect
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.policy import forbidden_sdist
from wheelproof.system.files import file_digest

_NEVER = 'python_version < "0"'


@dataclass(frozen=True)
class ResolveRequest:
    requirements: Sequence[Requirement]
    constraints: Sequence[Requirement]
    preferred: Mapping[str, Version]
    pre: bool = False
    lowest: bool = False


def write_request(job: Resolution, request: ResolveRequest, view: IndexView) -> None:
    requirements = [_line(requirement, view) for requirement in request.requirements]
    write_lines(job.requirements, requirements)
    constraints = [replace(constraint, extras=frozenset()) for constraint in request.constraints]
    write_lines(job.constraints, (_line(constraint, view) for constraint in constraints))
    preferred = [f"{name}=={version}" for name, version in request.preferred.items()]
    write_lines(job.pins, preferred)
    if view.overrides:
        write_lines(job.overrides, _override_lines(view))


def _override_lines(view: IndexView) -> list[str]:
    """The overrides as uv takes them, with markers settled. One whose marker is never true drops the package."""
    overrides = view.overrides
    lines = []
    replaced = {override.name for override in overrides.replacements}
    for name in sorted(replaced | overrides.excluded):
        applied = [str(requirement) for requirement in overrides.apply(Requirement(name), view.target)]
        lines.extend(applied or [f"{name} ; {_NEVER}"])
    return lines


def _line(requirement: Requirement, view: IndexView) -> str:
    """A requirement as the engine gets it.

    Markers are already settled. A direct URL is fetched by us, so that its login stays with us.
    """
    if requirement.name in view.local_packages:
        return requirement.bare
    if not requirement.archive:
        return str(requirement)
    return file_line(requirement, direct_path(requirement, view))


def file_line(requirement: Requirement, path: Path) -> str:
    url = path.as_uri()
    if requirement.archive:
        for subdirectory in re.findall(r"subdirectory=[^&]+", requirement.archive.url):
            url += f"#{subdirectory}"
    return f"{requirement.bare} @ {url}"


def direct_path(requirement: Requirement, view: IndexView) -> Path:
    """Fetch the file that a requirement's URL names. Raises Defect if it is an sdist that must not be built."""
    archive = requirement.archive
    assert archive
    file = view.index.direct_file(requirement.name, archive.url, archive.written)
    if view.policy.forbids_direct(file):
        raise Defect(forbidden_sdist(requirement))
    return view.index.store.path(file)


def direct_sdists(request: ResolveRequest, view: IndexView) -> dict[str, Requirement]:
    """The requirements whose URL names an sdist. These reach the engine as files, not through the gateway."""
    sdists = {}
    for requirement in request.requirements:
        is_direct = requirement.archive and requirement.name not in view.local_packages
        if is_direct and direct_path(requirement, view).suffix != ".whl":
            sdists[requirement.name] = requirement
    return sdists


def hashed_line(name: str, path: Path) -> str:
    return f"{name} @ {path.as_uri()} --hash=sha256:{file_digest(path)}"


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text(as_text(lines), encoding="utf-8")


def require_allowed(texts: Iterable[str], view: IndexView, seen: frozenset[str] = frozenset()) -> None:
    """Raise Defect if one of these requirements leads to a forbidden sdist by URL, which no gateway would see."""
    for text in set(texts) - seen:
        try:
            requirement = parse_requirement(text)
        except ValueError:
            continue  # the build itself reports it
        if not requirement.archive or not view.target.matches(requirement.marker):
            continue
        file = view.index.direct_file(requirement.name, requirement.archive.url)
        if view.policy.forbids_direct(file):
            raise Defect(forbidden_sdist(requirement))
        if file.is_wheel and view.policy.binary.only:
            require_allowed(view.index.store.metadata(file).requires, view, seen | {text})
