"""Reading what the probe left behind: its rows of results, and the stack dump of a process that died."""

import ast
import contextlib
import os
import re
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from wheelproof.trials.failures import Failure, FailureKind, Frame, without_folder
from wheelproof.trials.probe_script import PROBE_NAME

_IMPORT_ERROR_WITH_FILE = re.compile(r"(cannot import name .*?) \([^()]*\.(py|so|pyd)\)$")
_DUMPED_FRAME = re.compile(r'File "(.*)", line (\d+) in (.*)')
_WINDOWS_FAULTS = range(0xC0000000, 0xD0000000)  # the statuses of a process that Windows ends for a fault


class ProcessEnd(NamedTuple):
    """How the process of one task ended."""

    status: int  # negative for a signal
    is_late: bool  # killed for taking too long
    had_threads: bool = False  # the process that it was forked from


def read_text(path: Path) -> str:
    """Read a file that the probe may not have lived to write."""
    if not path.exists():
        return ""
    return path.read_text("ascii", "replace")


def parse_rows(text: str) -> Iterator[dict[str, Any]]:
    for line in text.splitlines():
        with contextlib.suppress(SyntaxError, ValueError):  # cut short by a kill
            yield ast.literal_eval(line)


def parse_frames(stack: Iterable[tuple[str, int, str]]) -> list[Frame]:
    """Turn a stack into frames, less those of the import system and of the probe."""
    frames = []
    for file, line, function in stack:
        if file.startswith("<frozen importlib") or file.endswith(PROBE_NAME):
            continue
        frames.append(Frame(_path_in_site(file), line or 1, function))
    return frames


def _path_in_site(file: str) -> str:
    path = file.replace("\\", "/")
    if os.path.isabs(file) or file.startswith("<"):
        return path.partition("/site-packages/")[2]
    return path  # compiled modules name their source relative to site-packages already


def exception_failure(described: dict[str, Any], site: Path, scratch: Path) -> Failure:
    """Make a failure of the probe's description of an exception."""
    kind = FailureKind.RAISED
    if described["reports_refusal"]:
        kind = FailureKind.REFUSED_CONNECTION
    return Failure(
        kind=kind,
        message=_portable(described["message"], site, scratch),
        frames=parse_frames(described["frames"]),
        types=described["types"],
        missing=described["missing"],
        behind=described["behind"],
        has_parent=described["has_parent"],
    )


def _portable(message: str, site: Path, scratch: Path) -> str:
    """Drop the paths that differ between runs, so that one cause reads the same on every target."""
    message = without_folder(message, site)
    message = message.replace(str(scratch), "...")
    return _IMPORT_ERROR_WITH_FILE.sub(r"\1", message)


def process_failure(end: ProcessEnd, dump: str, timeout: float) -> Failure:
    """Make a failure of a process that ended with no result. `dump` is what faulthandler wrote."""
    frames = _dumped_frames(dump)
    if end.is_late or dump.startswith("Timeout"):
        return Failure(FailureKind.TIMED_OUT, f"did not finish within {timeout:g} s", frames)
    if end.status < 0:
        cause = signal.strsignal(-end.status)
        return Failure(FailureKind.CRASHED, f"crashed the interpreter ({cause})", frames)
    if end.status in _WINDOWS_FAULTS:
        return Failure(FailureKind.CRASHED, f"crashed the interpreter (Windows exception 0x{end.status:X})", frames)
    return Failure(FailureKind.EXITED, f"ended the process with status {end.status}", frames)


def _dumped_frames(dump: str) -> list[Frame]:
    python_stacks = dump.partition("Current thread's C stack trace")[0]  # which Python 3.14 adds
    main_thread = python_stacks.rpartition("(most recent call first):")[2]
    stack = _DUMPED_FRAME.findall(main_thread)
    return parse_frames((file, int(line), function) for file, line, function in reversed(stack))
