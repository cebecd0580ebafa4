"""The tree of things to try in one environment."""

import pytest
from kit.imports import app_wheel, not_found

from wheelproof.checks.imports.tasks import ImportTasks
from wheelproof.testenv.tasks import Outcomes, TaskKind, flattened


def test_tasks_nest_under_their_modules_and_skips_have_reasons(tmp_path):
    points = "[console_scripts]\na = app.a:main\nb = app.a:fast [x]\n[host]\nc = other:thing\n"
    wheel = app_wheel(tmp_path, {"a.py": "", "gpu/b.py": ""}, entry_points=points, extras=["x"])
    tasks = ImportTasks(wheel, "", ["app.promised"], {"app.gpu": "needs a GPU"}.get)
    assert [(task.kind, task.module) for task in flattened(tasks.tasks)] == [
        (TaskKind.IMPORT, "app"),
        (TaskKind.IMPORT, "app.a"),
        (TaskKind.SCRIPT, "app.a"),
        (TaskKind.IMPORT, "app.promised"),
        (TaskKind.PLUGIN, "other"),
    ]
    assert tasks.core == {"app", "app.a", "app.promised"}
    assert tasks.skipped == {"app.gpu": "needs a GPU", "app.a:fast": "the script b needs the extra x"}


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
    tasks = ImportTasks(app_wheel(tmp_path, files), "", [], {}.get)
    [task] = [task for task in flattened(tasks.tasks) if task.kind is TaskKind.STATEMENT]
    outcomes = Outcomes()
    if failure:
        outcomes.failed[task] = failure
    confirmed = tasks.confirmed_absent(outcomes)
    assert [(site.importer, site.statement.line, missing) for site, missing in confirmed] == absent
