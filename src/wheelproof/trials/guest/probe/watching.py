"""Watching over one task, so that a crash, an exit or a hang leaves its stack behind."""

from __future__ import annotations

import faulthandler
import os

from wheelproof.trials.guest.probe.describing import describe
from wheelproof.trials.guest.probe.performing import perform
from wheelproof.trials.guest.probe.recording import (
    APPEND,
    current,
    dump_path,
    plan,
    real_exit,
    real_getpid,
    real_open,
    real_write,
    record_outcome,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from wheelproof.trials.guest.probe.recording import Task

known_hangs: dict[bytes, bytes] = {}  # files that are known to hang, each with the stack that showed it


def exit_if_known_to_hang(code: object) -> None:
    file = getattr(code, "co_filename", "")
    dump = known_hangs.get(file.encode("ascii", "backslashreplace"))
    if dump:
        real_write(real_open(dump_path(current["id"]), APPEND), dump)
        real_exit(1)


def traced_exit(status: int) -> NoReturn:
    if current.get("pid") == real_getpid():
        faulthandler.dump_traceback(real_open(dump_path(current["id"]), APPEND), all_threads=False)
    real_exit(status)


def attempt(task: Task) -> bool:
    """Perform a task under a watchdog, record the outcome, and return whether it passed."""
    pid = real_getpid()
    current.update(id=task["id"], pid=pid)
    dump = real_open(dump_path(task["id"]), APPEND)
    faulthandler.enable(dump, all_threads=False)
    faulthandler.dump_traceback_later(plan["timeout"], file=dump, exit=True)
    failure = None
    try:
        perform(task)
    except BaseException as error:
        failure = describe(error)
    if real_getpid() != pid:  # the module forked, and this is its copy
        real_exit(0)
    faulthandler.cancel_dump_traceback_later()
    current.clear()
    record_outcome(task, failure)
    return failure is None


def remember_hang(path: str) -> None:
    """Note the innermost module in a watchdog's dump, so that whatever else imports it need not wait again."""
    if not os.path.exists(path):
        return
    with open(path, "rb") as stream:
        dump = stream.read()
    if not dump.startswith(b"Timeout"):
        return
    for line in dump.splitlines():
        if line.endswith(b" in <module>"):
            file = line.partition(b'"')[2].rpartition(b'"')[0]
            known_hangs[file] = dump
            return
