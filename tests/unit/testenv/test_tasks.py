"""Reading the guest's results."""

import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from kit.imports import not_found, raised

from wheelproof.testenv.failures import Failure, FailureKind
from wheelproof.testenv.guest.probe import CONNECTION_REFUSAL, describe
from wheelproof.testenv.tasks import Guest, ProcessEnd, _rows, may_come_of_forking

DUMP = """Timeout (0:00:02)!
Thread 0x1 (most recent call first):
  File "/v/site-packages/app/a.py", line 2 in wait
  File "<frozen importlib._bootstrap>", line 1 in _load
  File "/v/site-packages/app/b.py", line 5 in <module>
"""


def guest(folder=Path("venv")):
    runner = SimpleNamespace(scratch=lambda: Path("scratch"))
    return Guest(
        SimpleNamespace(folder=folder, site=folder / "Lib/site-packages", runner=runner), {}, folder, timeout=2
    )


def died(folder, end, dump):
    (folder / "results.0").write_text(dump)
    return guest()._died(end, folder / "results", 0)


@pytest.mark.parametrize(
    ("end", "dump", "kind"),
    [
        (ProcessEnd(1, is_late=False), DUMP, FailureKind.TIMED_OUT),
        (ProcessEnd(-9, is_late=True), "", FailureKind.TIMED_OUT),
        (ProcessEnd(-11, is_late=False), "", FailureKind.CRASHED),
        (ProcessEnd(0xC0000005, is_late=False), "", FailureKind.CRASHED),
        (ProcessEnd(0, is_late=False), "", FailureKind.EXITED),
    ],
)
def test_the_kind_of_a_process_that_left_no_result(tmp_path, end, dump, kind):
    assert died(tmp_path, end, dump).kind is kind


def test_a_dump_gives_frames_outermost_first_without_the_import_system(tmp_path):
    failure = died(tmp_path, ProcessEnd(1, is_late=False), DUMP)
    assert [frame[:3] for frame in failure.frames] == [("app/b.py", 5, "<module>"), ("app/a.py", 2, "wait")]


def test_a_row_that_was_cut_short_is_left_out(tmp_path):
    (tmp_path / "results").write_text("{'id': 0}\n{'id': 1, 'fail")
    assert list(_rows(tmp_path / "results")) == [{"id": 0}]


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (OSError(f"gave up: {CONNECTION_REFUSAL}"), FailureKind.REFUSED_CONNECTION),
        (ConnectionRefusedError(111, "Connection refused"), FailureKind.RAISED),
    ],
)
def test_the_kind_of_an_exception(error, kind):
    assert guest().failure(describe(error)).kind is kind


@pytest.mark.parametrize(
    ("failure", "had_threads", "is_retried"),
    [
        (Failure(FailureKind.CRASHED, ""), False, True),
        (Failure(FailureKind.EXITED, ""), False, True),
        (Failure(FailureKind.TIMED_OUT, ""), False, False),
        (Failure(FailureKind.TIMED_OUT, ""), True, True),
        (raised(), False, False),
        (raised(), True, True),
        (not_found("fir"), True, False),
    ],
)
def test_what_forking_may_have_caused_is_tried_again(failure, had_threads, is_retried):
    end = ProcessEnd(0, is_late=False, had_threads=had_threads)
    assert may_come_of_forking(failure, end) is is_retried


@pytest.mark.parametrize(("spell", "expected"), [(str, "no a.txt"), (repr, "no 'a.txt'")])
def test_a_message_loses_the_environments_path_on_windows(monkeypatch, spell, expected):
    windows = guest(PureWindowsPath("C:/venv"))
    message = f"no {spell(str(windows.environment.site / 'a.txt'))}"
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        shortened = windows._portable(message)
    assert shortened == expected
