"""The probe's state, and its file of results."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Task = dict[str, Any]  # id, kind, module, name, before, opening, is_core, children

# The wheel may patch these.
real_exit = os._exit
real_getpid = os.getpid
real_open = os.open
real_write = os.write
real_close = os.close
real_clock = time.monotonic
real_fork = getattr(os, "fork", None)

APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
plan: dict[str, Any] = {}
current: dict[str, Any] = {}  # this process's task: id, pid


def record(**fields: object) -> None:
    if isinstance(fields["id"], str):  # a shared import is no task of the plan's
        if "address" in fields:
            real_exit(0)  # so that each sharer meets the refusal itself
        return
    descriptor = real_open(plan["results"], APPEND)  # opened each time, since a module may close every descriptor
    real_write(descriptor, ascii(fields).encode() + b"\n")
    real_close(descriptor)


def dump_path(task_id: object) -> str:
    return f"{plan['results']}.{task_id}"


def record_outcome(task: Task, failure: dict[str, object] | None) -> None:
    loaded = []
    if task["is_core"]:
        loaded = list(sys.modules)
    record(id=task["id"], failure=failure, loaded=loaded)
