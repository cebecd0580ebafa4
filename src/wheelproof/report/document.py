"""The JSON form of a Report, both ways. report.schema.json describes it."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.report import FOREIGN, Report, SkipCause
from wheelproof.system.files import decode_text, read_bytes, shown

SCHEMA = 1
_FINDING_KEYS = [field.name for field in dataclasses.fields(Finding) if field.compare]


def render_json(report: Report) -> str:
    document = {
        "schema": SCHEMA,
        "status": report.status,
        **dataclasses.asdict(replace(report, findings=(), ignored=())),
    }
    document["findings"] = list(map(_finding_object, report.findings))
    document["ignored"] = [{**_finding_object(entry.finding), "reason": entry.reason} for entry in report.ignored]
    text = json.dumps(document, indent=2)
    # A CI runner obeys ##[command] wherever it stands in a log, even inside a JSON string.
    return text.replace("##", "#\\u0023") + "\n"


def _finding_object(finding: Finding) -> dict[str, Any]:
    return {name: getattr(finding, name) for name in _FINDING_KEYS} | {"targets": finding.targets or None}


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
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        problem = str(error)
    raise UsageError(f"{shown(path)} is not a wheelproof report: {problem}")


def _report(document: Any) -> Report:
    if document["schema"] != SCHEMA:
        raise ValueError(f"its schema is {document['schema']!r}, and this release reads {SCHEMA}")
    parts = {
        "findings": list(map(_stored_finding, document.get("findings", ()))),
        "ignored": [{"finding": _stored_finding(entry), "reason": entry["reason"]} for entry in document["ignored"]],
        "steps": list(map(_with_cause, document.get("steps", ()))),
    }
    report = msgspec.convert({"command": "", **document, **parts}, Report)
    if report.status != document["status"]:
        raise ValueError(f"its status is {document['status']!r}, but its findings and steps say {report.status!r}")
    return report


def _stored_finding(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: stored[name] for name in _FINDING_KEYS if name in stored} | {"targets": stored.get("targets") or ()}


def _with_cause(step: dict[str, Any]) -> dict[str, Any]:
    """Before `cause`, only a step's reason told that it was left to another machine. A later one's may be unknown."""
    cause = step.get("cause", SkipCause.FOREIGN_PLATFORM if step.get("reason") == FOREIGN else None)
    return {**step, "cause": None if isinstance(cause, str) and cause not in list(SkipCause) else cause}
