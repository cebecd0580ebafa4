"""What a new lock takes from the old one."""

from dataclasses import replace

import pytest
from packaging.version import Version

from wheelproof.locks import baseline
from wheelproof.locks.regenerate import _without_secrets, pointing_at_old, require_readable
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.locks import VIA_EARLIER_LOCK, Lock, Option
from wheelproof.model.pins import Pin, Via

WINDOWS_PIN = Pin("a", Version("1"), marker='sys_platform == "win32"', place=Place("old.txt", 7))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("?token=x&a=b", "?a=b"),
        ("?a=b&token=x&key=y", "?a=b"),
        ("?token=x#sha256=0", "#sha256=0"),
        ("?token=x&key=${KEY}", "?key=${KEY}"),
    ],
)
def test_dropping_a_token_leaves_a_sound_url(written, expected):
    assert _without_secrets(f"https://index.example/a{written}") == f"https://index.example/a{expected}"


def test_only_the_old_locks_own_option_lines_are_kept():
    own, given, configured = (Option("--find-links", name) for name in ("own", "given", "configured"))
    from_input = Option("--no-index", via=(Via.file("main.in"),))
    old = Lock("l", options=(own, given, configured, from_input, Option("--pre")))
    assert baseline.kept_options(old, [given], lambda option: option == configured) == [
        replace(own, via=(VIA_EARLIER_LOCK,))
    ]


def test_a_half_read_lock_is_refused():
    with pytest.raises(Defect) as raised:
        require_readable(Lock("l", problems=(Finding("lock-invalid", "error", "bad", "mend it"),)))
    assert raised.value.findings[0].hint == "mend it; or start afresh with --upgrade"


@pytest.mark.parametrize(
    ("severity", "package", "expected"),
    [("error", "a", ("old.txt", 7)), ("error", "b", ("new.txt", None)), ("warning", "a", ("new.txt", 3))],
)
def test_errors_point_at_the_old_lock(severity, package, expected):
    finding = Finding("yanked", severity, "m", package=package, file="new.txt", line=3)
    moved = pointing_at_old(finding, Lock("old.txt", (WINDOWS_PIN,)))
    assert (moved.file, moved.line) == expected
