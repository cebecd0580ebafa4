"""Regenerate hash-pinned locks, verify them against the index, and smoke-test the built wheel."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wheelproof.commands.lock import lock
    from wheelproof.commands.prove import prove
    from wheelproof.commands.run import run
    from wheelproof.commands.test import test
    from wheelproof.commands.verify import verify
    from wheelproof.model.errors import UsageError, WheelproofError
    from wheelproof.model.findings import Finding
    from wheelproof.model.report import Change, Claim, Report, Step

__all__ = [
    "Change",
    "Claim",
    "Finding",
    "Report",
    "Step",
    "UsageError",
    "WheelproofError",
    "lock",
    "prove",
    "run",
    "test",
    "verify",
]

_HOMES = {
    **dict.fromkeys(("UsageError", "WheelproofError"), "model.errors"),
    **dict.fromkeys(("Change", "Report", "Step"), "model.report"),
    **{name: f"commands.{name}" for name in ("lock", "prove", "run", "test", "verify")},
    "Finding": "model.findings",
    "Claim": "model.report",
}


def __getattr__(name: str) -> object:
    """Imports on first use, which keeps `wheelproof --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
