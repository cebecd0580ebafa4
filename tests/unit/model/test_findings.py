"""Ignore entries, and the order of targets."""

import pytest

from wheelproof.model.findings import Finding, IgnoreRule, target_order

OLD = "3.9 win_amd64"
NEW = "3.10 win_amd64"
ERROR = Finding("yanked", "error", "oak was yanked", package="oak", module="oak.bark.moss")


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        (IgnoreRule("yanked", "why"), True),
        (IgnoreRule("stale", "why"), False),
        (IgnoreRule("yanked", "why", package="oak"), True),
        (IgnoreRule("yanked", "why", package="elm"), False),
        (IgnoreRule("yanked", "why", module="*.bark"), True),
        (IgnoreRule("yanked", "why", module="oak.bar"), False),
    ],
)
def test_what_an_ignore_entry_matches(rule, matches):
    assert rule.matches(ERROR) == matches


def test_targets_sort_by_python_after_unknown_labels():
    assert sorted([NEW, OLD, "pypy", "3.12 linux"], key=target_order) == ["3.12 linux", "pypy", OLD, NEW]
