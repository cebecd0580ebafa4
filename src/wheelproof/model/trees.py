"""Source trees: the folders and git repositories that requirements name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from wheelproof.model.inputs import LocalPackage
from wheelproof.model.locks import Option
from wheelproof.model.pins import Requirement
from wheelproof.model.targets import Target


class SourceTrees(Protocol):
    """Reads and builds source trees. Each method raises Defect for a fault in one, and Unavailable for an outage.

    `options` are the lock's option lines, which say where build tools come from and what may be built.
    """

    def commit_for(self, requirement: Requirement) -> str:
        """The commit that a git requirement names now."""

    def require_commit(self, requirement: Requirement) -> None:
        """Check that the repository still has the commit that a requirement is pinned to."""

    def folder(self, requirement: Requirement) -> Path:
        """The project's folder: its own, or one in a new checkout of the commit."""

    def package(self, requirement: Requirement, options: Sequence[Option], *, may_build: bool) -> LocalPackage | None:
        """The project in a folder or at a commit. None if only its backend can tell, and may not be asked."""

    def wheel(self, requirement: Requirement, options: Sequence[Option], target: Target) -> Path:
        """Build the project in a folder or at a commit, for an interpreter of this machine."""
