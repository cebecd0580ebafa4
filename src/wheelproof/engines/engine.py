"""What wheelproof asks of an engine: choose versions, and unpack files that are already chosen."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable, WheelproofError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.targets import Target
from wheelproof.system.process import Finished

DEADLINE = 1800  # seconds; sdist builds can be slow
BUILD_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "MATURIN_NO_INSTALL_RUST": "1",  # it would download a toolchain, past the gateway
    "PYTHONDONTWRITEBYTECODE": "1",  # what setup.py imports would leave bytecode for the backend to pack
}
_NO_ROOM = ("No space left on device", "File too large", "Disk quota exceeded")


@dataclass(frozen=True)
class Resolution:
    """One job for an engine.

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
        """For the dependencies of sdists and direct URLs, which bypass the gateway. Only uv can use it."""
        return self.folder / "overrides.txt"

    @property
    def pins(self) -> Path:
        return self.folder / "pins.txt"


class EngineFailed(WheelproofError):
    """The engine ran and said no. The message is its own explanation, cut to a few lines."""


class BackendFailed(EngineFailed):
    """A project's build backend failed. `output` is all that the build printed."""

    def __init__(self, cause: str, output: str) -> None:
        super().__init__(cause)
        self.output = output


class BuildFailed(EngineFailed):
    """One sdist failed to build, even on its own."""

    def __init__(self, package: str, filename: str, cause: str) -> None:
        super().__init__(f"{package} does not build from {filename}:\n{cause}")
        self.package = package

    def finding(self, place: Place | None) -> Finding:
        name = self.package
        hint = f"supply what its build needs, or choose a release that has a wheel: lock with `--only-binary {name}`"
        return Rule.BUILD_FAILED.at(place, str(self), hint, package=name)


class Engine(Protocol):
    name: str

    def resolve(self, job: Resolution) -> None:
        """Write the chosen pins to `job.pins`, with `# via` comments."""

    def prepare(self, job: Resolution) -> None:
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
    """The variables that keep the user's proxy out of the way to the gateway."""
    exempt = "127.0.0.1"
    if inherited := os.environ.get("no_proxy") or os.environ.get("NO_PROXY"):
        exempt += f",{inherited}"
    return {"NO_PROXY": exempt, "no_proxy": exempt}
