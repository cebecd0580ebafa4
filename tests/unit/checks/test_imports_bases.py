"""Starting from a base saves imports, and gives each module the outcome that it has in a process of its own."""

import os
import random
import venv
from dataclasses import replace

import pytest
from kit.imports import app_wheel

from wheelproof.checks.imports.bases import Bases, run_on_bases
from wheelproof.checks.imports.tasks import ImportTasks
from wheelproof.system.interpreters import detect_host
from wheelproof.system.process import Runner
from wheelproof.testenv.environment import Environment
from wheelproof.testenv.tasks import Guest

LARGE = {"large.py": "import app.x, app.y, app.z", "x.py": "", "y.py": "", "z.py": ""}
SUPPLYING = "import sys\nsys.modules['supplied'] = sys"


@pytest.fixture
def failing(tmp_path):
    """Install a wheel, and give the modules that fail: with bases, or else each in a fresh process."""
    runner, host = Runner(), detect_host()
    venv.create(tmp_path / "venv")
    environment = Environment(runner, host, tmp_path / "venv", host.python)
    guest = Guest(environment, {}, runner.folder("bytecode"), timeout=30, jobs=2)

    def run(files, *, alone=False):
        wheel = app_wheel(tmp_path, files)
        for path, text in {"__init__.py": "", **files}.items():
            (environment.site / "app" / path).parent.mkdir(parents=True, exist_ok=True)
            (environment.site / "app" / path).write_text(text)
        tasks = ImportTasks(wheel, "", [], {}.get)
        outcomes = run_on_bases(replace(guest, fork=not alone), wheel, tasks.tasks)
        return {name for name, task in tasks.imports.items() if task not in outcomes.passed}

    yield run
    runner.close()


def test_the_base_is_the_largest_import_that_is_certain(tmp_path):
    files = {
        **LARGE,
        "sub/__init__.py": "",
        "sub/a.py": "import os\nimport oak\nimport app.x\nimport app.large",
        "sub/b.py": "import app.x\nif True:\n    import app.large",
        "busy/__init__.py": "ready = True",
        "busy/c.py": "import app.large",
        "large.py": "import app.x, app.y, app.z, oak",
    }
    wheel = app_wheel(tmp_path, files)
    bases = Bases(wheel, wheel.modules)
    assert bases.of["app.sub.a"] == "app.large"
    assert bases.overtaken("app.sub.a") == ["oak", "app.x"]
    assert bases.of["app.sub.b"] in ("app.sub", "app.x")
    assert bases.of["app.busy.c"] == "app.busy"


@pytest.mark.parametrize("first", ["app._needy", "supplied"])
def test_an_import_that_works_only_after_the_base_still_fails(failing, first):
    files = {
        **LARGE,
        "large.py": f"{LARGE['large.py']}, app._supply, supplied",
        "_supply.py": SUPPLYING,
        "_needy.py": "import supplied",
        "early.py": f"import {first}\nimport app.large",
        "late.py": f"import app.large\nimport {first}",
    }
    assert failing(files) == {"app._needy", "app.early"}


def test_an_import_that_must_come_before_the_base_is_no_false_alarm(failing):
    files = {**LARGE, "_first.py": "import sys\nassert 'app.large' not in sys.modules"}
    files |= dict.fromkeys(["a.py", "b.py"], "import app._first\nimport app.large")
    files["wrong.py"] = "import app.large\nimport app._first"
    assert failing(files) == {"app.wrong"}


def test_a_large_import_is_made_once_for_all_that_start_from_it(failing, tmp_path):
    count = tmp_path / "count"
    files = {**LARGE, "large.py": f"{LARGE['large.py']}\nopen({str(count)!r}, 'a').write('.')"}
    files |= {f"p{number}/m.py": "import app.x\nimport app.large" for number in range(5)}
    assert not failing(files)
    assert len(count.read_text()) == (1 if hasattr(os, "fork") else 6)


@pytest.mark.parametrize("seed", range(8))
def test_any_graph_of_imports_fails_where_it_would_with_no_sharing(failing, seed):
    chance = random.Random(seed)
    names = ["a", "b", "c", "d", "e", "f", "p", "p.g", "p.h", "q", "q.i", "q.j"]
    chance.shuffle(names)
    files = {}
    for position, name in enumerate(names):
        reachable = names if chance.random() < 0.2 else names[:position]  # now and then, a cycle
        others = chance.sample(reachable, min(len(reachable), chance.randint(1, 3)))
        lines = [chance.choice(["import app.{}", "from app.{} import V"]).format(other) for other in others]
        odd = ["import supplied", SUPPLYING, f"import app\napp.{chance.choice(names)}", "1 / 0"]
        lines.append(chance.choices(["", *odd], [12, 1, 3, 2, 0.5])[0])
        path = f"{name}/__init__" if name in ("p", "q") else name.replace(".", "/")
        files[f"{path}.py"] = "\n".join([*lines, "V = 1"])
    assert failing(files) == failing(files, alone=True)
