"""The catalogue of findings as text, for `explain` and for docs/findings.md."""

import json
import textwrap

from wheelproof.model.catalogue import RULES, Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.text import nearest

_TITLES = {"lock": "Locks", "wheel": "Wheels", "settings": "Settings"}
_PREFACE = """\
# Findings

`wheelproof explain --format markdown` writes this page, and `wheelproof explain CODE` shows one entry. Codes are
stable. An error fails the run, and a warning fails it only with `--strict`. To set a finding aside, see
[ignoring findings](settings.md#ignoring-findings).
"""


def explanation(code: str | None, form: str) -> str:
    """One finding, or with no code all of them."""
    if code and code not in RULES:
        raise UsageError(f"there is no finding {code}; did you mean {nearest(code, RULES)}?")
    rules = [RULES[code]] if code else list(Rule)
    if form == "json":
        entries = [{"code": r.code, "severity": r.severity, "cause": r.cause, "fix": r.fix} for r in rules]
        return json.dumps(entries[0] if code else entries, indent=2) + "\n"
    if form == "text":
        return "\n".join(_entry(rule, f"{rule.code} ({rule.severity})\n", 78, "  ") for rule in rules)
    parts = [] if code else [_PREFACE]
    for stage, title in _TITLES.items():
        parts += [] if code else [f"## {title}\n"]
        parts += (_entry(r, f"### `{r.code}` ({r.severity})\n\n", 120, "") for r in rules if r.stage == stage)
    return "\n".join(parts)


def _entry(rule: Rule, heading: str, width: int, margin: str) -> str:
    wrapper = textwrap.TextWrapper(width, margin, margin, break_on_hyphens=False)
    return f"{heading}{wrapper.fill(rule.cause)}\n\n{wrapper.fill(f'Fix: {rule.fix}.')}\n"
