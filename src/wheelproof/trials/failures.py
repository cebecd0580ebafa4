"""How an attempt to import something went wrong, and where."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from wheelproof.artifacts.modules import Modules, module_of


class Frame(NamedTuple):
    path: str  # relative to site-packages if it is in there, else empty
    line: int
    function: str


class FailureKind(Enum):
    RAISED = auto()
    REFUSED_CONNECTION = auto()  # raised an exception that reports the probe's refusal
    CRASHED = auto()  # ended by a signal, or by a Windows exception
    EXITED = auto()  # ended the process with no exception, as os._exit does
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    frames: Sequence[Frame] = ()  # outermost first
    types: Sequence[str] = ()  # the exception's classes, most specific first
    missing: str = ""  # the name of a ModuleNotFoundError
    behind: str = ""  # the name of one that led to this exception
    has_parent: bool = False  # the missing module's package is there, and is no namespace

    @property
    def is_exception(self) -> bool:
        return self.kind in (FailureKind.RAISED, FailureKind.REFUSED_CONNECTION)

    @property
    def is_import_error(self) -> bool:
        return "ImportError" in self.types

    @property
    def is_exit(self) -> bool:
        return "SystemExit" in self.types

    @property
    def absent_module(self) -> str:
        """The module that was not found, whether that was the exception or only led to it."""
        return self.missing or self.behind


def own_frame(modules: Modules, frames: Sequence[Frame]) -> Frame | None:
    """Find the innermost frame that is the wheel's own."""
    for frame in reversed(frames):
        if module_of(frame.path) in modules.all:
            return frame
    return None


def own_module_frame(modules: Modules, frames: Sequence[Frame]) -> Frame | None:
    """Find the innermost frame that is the top level of one of the wheel's modules."""
    top_levels = [frame for frame in frames if frame.function == "<module>"]
    return own_frame(modules, top_levels)


def module_at(frame: Frame | None) -> str | None:
    if frame is None:
        return None
    return module_of(frame.path)


def without_folder(text: str, folder: Path) -> str:
    """Make the paths in a message relative to a folder that differs between runs."""
    prefix = f"{folder}{os.sep}"
    escaped = prefix.replace("\\", "\\\\")  # as an OSError quotes it
    return text.replace(prefix, "").replace(escaped, "")
