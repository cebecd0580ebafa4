"""The catalogue of findings as text, for `explain` and for docs/findings.md."""

import json
import textwrap

from wheelproof.model.catalogue import RULES, Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.text import nearest

_TITLES = {"lock": "Locks", "wheel": "Wheels", "release": "Releases", "settings": "Settings"}
_TEXT_WIDTH = 78
_MARKDOWN_WIDTH = 120
_PREFACE = """\
# Findings

`wheelproof explain --format markdown` writes this page, and `wheelproof explain CODE` shows one entry. Codes are
stable. An error fails the run, and a warning fails it only with `--strict`. To set a finding aside, see
[ignoring findings](settings.md#ignoring-findings).
"""


def explanation(code: str | None, form: str) -> str:
    """Explain one finding, or with no code all of them."""
    if not code:
        return _explain_all(form)
    if code not in RULES:
        raise UsageError(f"there is no finding {code}; did you mean {nearest(code, RULES)}?")
    rule = RULES[code]
    if form == "json":
        return json.dumps(_json_entry(rule), indent=2) + "\n"
    if form == "text":
        return _text_entry(rule)
    return _markdown_entry(rule)


def _explain_all(form: str) -> str:
    if form == "json":
        entries = [_json_entry(rule) for rule in Rule]
        return json.dumps(entries, indent=2) + "\n"
    if form == "text":
        return "\n".join(map(_text_entry, Rule))
    parts = [_PREFACE]
    for area, title in _TITLES.items():
        parts.append(f"## {title}\n")
        parts.extend(_markdown_entry(rule) for rule in Rule if rule.area == area)
    return "\n".join(parts)


def _json_entry(rule: Rule) -> dict[str, str]:
    return {"code": rule.code, "severity": rule.severity, "cause": rule.cause, "fix": str(rule.fix)}


def _text_entry(rule: Rule) -> str:
    body = _cause_and_fix(rule, width=_TEXT_WIDTH, margin="  ")
    return f"{rule.code} ({rule.severity})\n{body}"


def _markdown_entry(rule: Rule) -> str:
    body = _cause_and_fix(rule, width=_MARKDOWN_WIDTH, margin="")
    return f"### `{rule.code}` ({rule.severity})\n\n{body}"


def _cause_and_fix(rule: Rule, *, width: int, margin: str) -> str:
    wrapper = textwrap.TextWrapper(width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)
    cause = wrapper.fill(rule.cause)
    fix = wrapper.fill(f"Fix: {rule.fix}.")
    return f"{cause}\n\n{fix}\n"
