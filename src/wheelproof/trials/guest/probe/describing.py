"""Describing an exception in built-in types."""

from __future__ import annotations

import sys

from wheelproof.trials.guest.probe.network import REFUSAL

_LONGEST_CHAIN = 20  # exceptions


def describe(error: BaseException) -> dict[str, object]:
    frames = error_stack(error)
    try:
        message = str(error)[:2000]
    except Exception:
        message = ""
    missing = missing_module(error)
    parent = sys.modules.get(missing.rpartition(".")[0])
    return {
        "types": [kind.__name__ for kind in type(error).__mro__],
        "message": message,
        "frames": frames[-100:],
        "missing": missing,
        "behind": missing_module_behind(error),
        "has_parent": bool(parent and getattr(parent, "__file__", None)),
        "reports_refusal": REFUSAL in message,  # HTTP clients raise their own exception, which quotes ours
    }


def error_stack(error: BaseException) -> list[tuple[str, int, str]]:
    frames = []
    trace = error.__traceback__
    while trace:
        code = trace.tb_frame.f_code
        frames.append((code.co_filename, trace.tb_lineno, code.co_name))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno or 1, "<module>"))
    return frames


def missing_module(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return str(error.name or "")
    return ""


def missing_module_behind(error: BaseException) -> str:
    for _ in range(_LONGEST_CHAIN - 1):
        earlier = error.__cause__ or error.__context__
        if earlier is None:
            break
        if missing_module(earlier):
            return missing_module(earlier)
        error = earlier
    return ""
