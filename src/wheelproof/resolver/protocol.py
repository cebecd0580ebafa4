"""What wheelproof asks of a resolver: choose versions, and install files that are already chosen."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from packaging.version import Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable, WheelproofError
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.pins import Requirement, parse_requirement
from wheelproof.model.releases import forbidden_sdist
from wheelproof.model.targets import Target
from wheelproof.resolver.view import IndexView
from wheelproof.system.files import file_digest
from wheelproof.system.process import Finished

DEADLINE = 1800  # seconds; sdist builds can be slow
BUILD_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "MATURIN_NO_INSTALL_RUST": "1",  # it would download a toolchain, past the index proxy
    "PYTHONDONTWRITEBYTECODE": "1",  # what setup.py imports would leave bytecode for the backend to pack
}
_NO_ROOM = ("No space left on device", "File too large", "Disk quota exceeded")


@dataclass(frozen=True)
class ResolveJob:
    """One job for a resolver.

    `folder` holds the requirements, the constraints, and the pins to prefer, which become the answer.
    """

    folder: Path
    target: Target
    interpreter: str
    index_url: str
    pre: bool = False
    lowest: bool = False

    @property
    def requirements(self) -> Path:
        return self.folder / "input.txt"

    @property
    def constraints(self) -> Path:
        return self.folder / "constraints.txt"

    @property
    def build_constraints(self) -> Path:
        """For the tools that build an sdist to learn its dependencies. The file may be absent."""
        return self.folder / "build-constraints.txt"

    @property
    def overrides(self) -> Path:
        """For the dependencies of sdists and direct URLs, which bypass the index proxy. Only uv can use it."""
        return self.folder / "overrides.txt"

    @property
    def pins(self) -> Path:
        return self.folder / "pins.txt"


class ResolverFailed(WheelproofError):
    """The resolver ran and said no. The message is its own explanation, cut to a few lines."""


class BackendFailed(ResolverFailed):
    """A project's build backend failed. `output` is all that the build printed."""

    def __init__(self, cause: str, output: str) -> None:
        super().__init__(cause)
        self.output = output


class BuildFailed(ResolverFailed):
    """One sdist failed to build, even on its own."""

    def __init__(self, package: str, filename: str, cause: str) -> None:
        super().__init__(f"{package} does not build from {filename}:\n{cause}")
        self.package = package

    def finding(self, place: Place | None) -> Finding:
        name = self.package
        hint = f"supply what its build needs, or choose a release that has a wheel: lock with `--only-binary {name}`"
        return Rule.BUILD_FAILED.at(place, str(self), hint, package=name)


class Resolver(Protocol):
    name: str

    def resolve(self, job: ResolveJob) -> None:
        """Write the chosen pins to `job.pins`, with `# via` comments."""

    def prepare(self, job: ResolveJob) -> None:
        """Get the metadata of the one sdist in `job.requirements` as `resolve` would, and ignore its dependencies."""

    def install(self, python: Path, requirements: Path, index_url: str | None) -> None:
        """Install exactly these files, hashes required. The index is there only for the build tools of sdists."""


def require_finished(program: str, finished: Finished) -> None:
    """Raise Unavailable if a program was stopped or had no room, since that says nothing about the packages."""
    if finished.timed_out:
        raise Unavailable(f"{program} did not finish in {DEADLINE} s")
    if finished.status < 0:
        raise Unavailable(f"{program} was ended by signal {-finished.status}")
    for trouble in _NO_ROOM:
        if finished.status and trouble in finished.output:
            raise Unavailable(f"{program} could not write its files: {trouble}")


def loopback_environment() -> dict[str, str]:
    """The variables that keep the user's proxy out of the way to the index proxy."""
    exempt = "127.0.0.1"
    if inherited := os.environ.get("no_proxy") or os.environ.get("NO_PROXY"):
        exempt += f",{inherited}"
    return {"NO_PROXY": exempt, "no_proxy": exempt}


_NEVER = 'python_version < "0"'


@dataclass(frozen=True)
class ResolveRequest:
    requirements: Sequence[Requirement]
    constraints: Sequence[Requirement]
    preferred: Mapping[str, Version]
    pre: bool = False
    lowest: bool = False


def write_request(job: ResolveJob, request: ResolveRequest, view: IndexView) -> None:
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
    """A requirement as the resolver gets it.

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
    """The requirements whose URL names an sdist. These reach the resolver as files, not through the index proxy."""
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
    """Raise Defect if one of these requirements leads to a forbidden sdist by URL, which no index proxy would see."""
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


def as_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
