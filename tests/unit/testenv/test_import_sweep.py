"""Planning a sweep, and reading the probe's results."""

from pathlib import Path

import pytest
from kit.imports import app_wheel, not_found, raised
from wheelproof.trials.guest.probe.network import REFUSAL
from wheelproof.trials.results import exception_failure, parse_rows, process_failure

from wheelproof.checks.plan import Plan
from wheelproof.scaffold.survey import describe
from wheelproof.testenv.failures import Failure, FailureKind, Frame
from wheelproof.testenv.tasks import Outcomes, ProcessEnd, TaskKind, flattened, may_come_of_forking

DUMP = """Timeout (0:00:02)!
Thread 0x1 (most recent call first):
  File "/v/site-packages/app/a.py", line 2 in wait
  File "<frozen importlib._bootstrap>", line 1 in _load
  File "/v/site-packages/app/b.py", line 5 in <module>
"""


def test_tasks_nest_under_their_modules_and_skips_have_reasons(tmp_path):
    points = "[console_scripts]\na = app.a:main\nb = app.a:fast [x]\n[host]\nc = other:thing\n"
    modules = app_wheel(tmp_path, {"a.py": "", "gpu/b.py": ""}, entry_points=points, extras=["x"])
    plan = Plan(modules, "", ["app.promised"], {"app.gpu": "needs a GPU"}.get)
    assert [(task.kind, task.module) for task in flattened(plan.tasks)] == [
        (TaskKind.IMPORT, "app"),
        (TaskKind.IMPORT, "app.a"),
        (TaskKind.SCRIPT, "app.a"),
        (TaskKind.IMPORT, "app.promised"),
        (TaskKind.PLUGIN, "other"),
    ]
    assert plan.core == {"app", "app.a", "app.promised"}
    assert plan.skipped == {"app.gpu": "needs a GPU", "app.a:fast": "the script b needs the extra x"}


@pytest.mark.parametrize(
    ("failure", "absent"),
    [
        (not_found("app.gone"), [("app.a", 2, "app.gone"), ("app.win_rate", 2, "app.gone")]),
        (not_found("fir"), []),
        (None, []),
    ],
)
def test_a_suspected_import_is_absent_only_if_trying_it_says_so(tmp_path, failure, absent):
    files = dict.fromkeys(["a.py", "win_rate.py"], "def f():\n    import app.gone")
    plan = Plan(app_wheel(tmp_path, files), "", [], {}.get)
    [task] = [task for task in flattened(plan.tasks) if task.kind is TaskKind.CONFIRM]
    outcomes = Outcomes()
    if failure:
        outcomes.failed[task] = failure
    confirmed = plan.confirmed_absent(outcomes)
    assert [(site.importer, site.statement.line, missing) for site, missing in confirmed] == absent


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
def test_the_kind_of_a_process_that_left_no_result(end, dump, kind):
    assert process_failure(end, dump, 2).kind is kind


def test_a_dump_gives_frames_outermost_first_without_the_import_system():
    failure = process_failure(ProcessEnd(1, is_late=False), DUMP, 2)
    assert failure.frames == [Frame("app/b.py", 5, "<module>"), Frame("app/a.py", 2, "wait")]


def test_a_row_that_was_cut_short_is_left_out():
    assert list(parse_rows("{'id': 0}\n{'id': 1, 'fail")) == [{"id": 0}]


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (OSError(f"gave up: {REFUSAL}"), FailureKind.REFUSED_CONNECTION),
        (ConnectionRefusedError(111, "Connection refused"), FailureKind.RAISED),
    ],
)
def test_the_kind_of_an_exception(error, kind):
    assert exception_failure(describe(error), Path("site"), Path("scratch")).kind is kind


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
