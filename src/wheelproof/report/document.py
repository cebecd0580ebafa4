"""The JSON form of a Report, both ways. report.schema.json describes it."""

import dataclasses
import functools
import json
import types
import typing
from pathlib import Path
from typing import Any

from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.report import Report
from wheelproof.system.files import decode_text, read_bytes, shown

SCHEMA = 1


def render_json(report: Report) -> str:
    def finding(value: Finding) -> dict[str, Any]:
        return {**vars(value), "targets": value.targets or None}

    document = {"schema": SCHEMA, "status": report.status, **dataclasses.asdict(report)}
    document["findings"] = list(map(finding, report.findings))
    document["ignored"] = [{**finding(entry.finding), "reason": entry.reason} for entry in report.ignored]
    # A CI runner obeys ##[command] wherever it stands in a log, even inside a JSON string.
    return json.dumps(document, indent=2).replace("##", "#\\u0023") + "\n"


def read_report(path: Path) -> Report:
    """Keys that this release does not know are passed over, so a later release's additions do no harm."""
    try:
        document = json.loads(decode_text(read_bytes(path)))
        if document["schema"] != SCHEMA:
            raise ValueError(f"its schema is {document['schema']!r}, and this release reads {SCHEMA}")
        ignored = [{"finding": entry, "reason": entry["reason"]} for entry in document["ignored"]]
        report: Report = _typed(Report, {"command": "", **document, "ignored": ignored})
        if report.status != document["status"]:
            raise ValueError(f"its status is {document['status']!r}, but its findings and steps say {report.status!r}")
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise UsageError(f"{shown(path)} is not a wheelproof report: {cause}") from None
    return report


def _typed(kind: Any, value: Any) -> Any:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _typed(options[0], value)
    if origin is tuple and isinstance(value, list | None):
        return tuple(_typed(options[0], item) for item in value or ())
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return kind(**{name: _typed(hint, value[name]) for name, hint in _hints(kind).items() if name in value})
    if origin is typing.Literal and value in options:
        return value
    if kind in (str, int, float, bool) and isinstance(value, int | float if kind is float else kind):
        return value
    raise ValueError(f"the value {str(value)[:40]!r} has the wrong type")


_hints = functools.cache(typing.get_type_hints)
