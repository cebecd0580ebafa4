"""What the engines ask of a project's build lock."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from wheelproof.engines.view import IndexView
from wheelproof.model.locks import Option
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target
from wheelproof.system.interpreters import Interpreter


class BuildLock(Protocol):
    def interpreter(self, folder: Path | None = None) -> Interpreter:
        """An interpreter that has a lock, and that the project allows. `folder` names a member of its workspace."""

    def for_project(
        self, python: Python | None = None, folder: Path | None = None, options: Sequence[Option] = ()
    ) -> AbstractContextManager[IndexView]:
        """The locked files, for a block that builds the project or another folder. Raises Defect if it needs others.

        `options` are the lines of the lock that requires the tree.
        """

    def for_sdists(self, target: Target, sdists: Iterable[Path]) -> AbstractContextManager[IndexView]:
        """The same, for a block that builds these sdists."""

    def bounds(self, target: Target) -> tuple[str, ...]:
        """What the user's own inputs allow of build tools."""

    def kept_pins(self, target: Target) -> tuple[str, ...]:
        """The pins that this run was not asked to move."""
