"""The JSON form of a Report, both ways. report.schema.json describes it."""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.report import FOREIGN, Report, SkipCause, Step
from wheelproof.system.files import decode_text, read_bytes, shown

SCHEMA = 1
_LONGEST_QUOTE = 40
_JSON_TYPES: dict[type, tuple[type, ...]] = {str: (str,), int: (int,), float: (int, float), bool: (bool,)}
_hints = functools.cache(typing.get_type_hints)


def render_json(report: Report) -> str:
    document = {"schema": SCHEMA, "status": report.status, **dataclasses.asdict(report)}
    document["findings"] = list(map(_finding_object, report.findings))
    document["ignored"] = [{**_finding_object(entry.finding), "reason": entry.reason} for entry in report.ignored]
    text = json.dumps(document, indent=2)
    # A CI runner obeys ##[command] wherever it stands in a log, even inside a JSON string.
    return text.replace("##", "#\\u0023") + "\n"


def _finding_object(finding: Finding) -> dict[str, Any]:
    return {**vars(finding), "targets": finding.targets or None}


def report_files(paths: Iterable[Path]) -> list[Path]:
    """The named files, and every JSON file under the named folders."""
    files = []
    for path in paths:
        if path.is_dir():
            files.extend(sorted(path.rglob("*.json")))
        else:
            files.append(path)
    if not files:
        raise UsageError("there is no JSON report to merge")
    return files


def read_report(path: Path) -> Report:
    """Read a stored report. Unknown keys are ignored, so a later release's additions do no harm."""
    try:
        text = decode_text(read_bytes(path))
        return _report(json.loads(text))
    except KeyError as error:
        problem = f"it lacks {error}"
    except (ValueError, TypeError, RecursionError) as error:
        problem = str(error)
    raise UsageError(f"{shown(path)} is not a wheelproof report: {problem}")


def _report(document: Any) -> Report:
    if document["schema"] != SCHEMA:
        raise ValueError(f"its schema is {document['schema']!r}, and this release reads {SCHEMA}")
    ignored = [{"finding": entry, "reason": entry["reason"]} for entry in document["ignored"]]
    report: Report = _typed(Report, {"command": "", **document, "ignored": ignored})
    if report.status != document["status"]:
        raise ValueError(f"its status is {document['status']!r}, but its findings and steps say {report.status!r}")
    return report


def _typed(kind: Any, value: Any) -> Any:
    """Turn a JSON value into the annotated type, or raise ValueError."""
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _optional(arguments[0], value)
    if origin is tuple and isinstance(value, list | None):
        return tuple(_typed(arguments[0], item) for item in value or ())
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _instance(kind, value)
    if origin is typing.Literal and value in arguments:
        return value
    if kind is SkipCause and isinstance(value, str):
        return _known_cause(value)
    if isinstance(value, _JSON_TYPES.get(kind, ())):
        return value
    quote = str(value)[:_LONGEST_QUOTE]
    raise ValueError(f"the value {quote!r} has the wrong type")


def _optional(kind: Any, value: Any) -> Any:
    if value is None:
        return None
    return _typed(kind, value)


def _instance(kind: Any, stored: dict[str, Any]) -> Any:
    if kind is Step:
        stored = _with_cause(stored)
    fields = {}
    for name, hint in _hints(kind).items():
        if name in stored:
            fields[name] = _typed(hint, stored[name])
    return kind(**fields)


def _with_cause(step: dict[str, Any]) -> dict[str, Any]:
    """Migrate a step from before `cause`, when only its reason told that it was left to another machine."""
    if "cause" not in step and step.get("reason") == FOREIGN:
        return {**step, "cause": SkipCause.FOREIGN_PLATFORM}
    return step


def _known_cause(text: str) -> SkipCause | None:
    try:
        return SkipCause(text)
    except ValueError:
        return None  # a later release's addition
