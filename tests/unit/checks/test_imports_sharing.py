"""Sharing an opening saves imports, and gives each module the outcome that it has in a process of its own."""

import os
import random
import venv
from dataclasses import replace

import pytest
from kit.imports import app_wheel

from wheelproof.checks.imports.tasks import ImportTasks
from wheelproof.system.interpreters import detect_host
from wheelproof.system.process import Runner
from wheelproof.testenv.environment import Environment
from wheelproof.testenv.tasks import Guest

LARGE = {"large.py": "import app.x, app.y, app.z", "x.py": "", "y.py": "", "z.py": ""}
SUPPLYING = "import sys\nsys.modules['supplied'] = sys"


@pytest.fixture
def failing(tmp_path):
    """Install a wheel, and give the modules that fail: with forks, or else each in a fresh process."""
    runner, host = Runner(), detect_host()
    venv.create(tmp_path / "venv")
    environment = Environment(runner, host, tmp_path / "venv", host.python)
    guest = Guest(environment, {}, runner.folder("bytecode"), timeout=30, jobs=2)

    def run(files, *, alone=False):
        wheel = app_wheel(tmp_path, files)
        for path, text in {"__init__.py": "", **files}.items():
            (environment.site / "app" / path).parent.mkdir(parents=True, exist_ok=True)
            (environment.site / "app" / path).write_text(text)
        own = {str(environment.site / "app" / path): f"app/{path}" for path in files}
        tasks = ImportTasks(wheel, "", [], {}.get)
        outcomes = replace(guest, own_files=own, fork=not alone).run(tasks.tasks)
        return {name for name, task in tasks.imports.items() if task not in outcomes.passed}

    yield run
    runner.close()


def test_an_opening_has_the_imports_that_are_certain_in_their_order(tmp_path):
    files = {
        **LARGE,
        "empty/__init__.py": "",
        "empty/a.py": "import os\nfrom oak.bark import moss, lichen\nimport app.empty.b\nif True:\n    import elm",
        "empty/b.py": "ready = True",
        "busy/__init__.py": "import oak\nfrom . import c\nimport elm",
        "busy/c.py": "",
    }
    wheel = app_wheel(tmp_path, files)
    modules = ["os", "oak", "oak.bark", "oak.bark:moss", "oak.bark:lichen", "app", "app.empty.b"]
    assert [":".join(filter(None, step)) for step in wheel.opening("app.empty.a")] == modules
    assert wheel.opening("app.busy") == [("oak", "")]


@pytest.mark.parametrize("taking", ["import app._spoiler", "from app import _spoiler", "from app.lazy import spoiler"])
def test_two_imports_that_clash_only_in_the_order_written_fail(failing, taking):
    files = {
        "large.py": f"{LARGE['large.py']}, sys\nassert not hasattr(sys, 'spoiled')",
        "_spoiler.py": "import sys\nsys.spoiled = True",
        "lazy.py": "def __getattr__(name):\n    return __import__('app._spoiler') if name == 'spoiler' else name.no",
        **dict.fromkeys(["a.py", "b.py"], f"{taking}\nimport app.large"),
        **dict.fromkeys(["c.py", "d.py"], f"import app.large\n{taking}"),
    }
    assert failing(LARGE | files) == {"app.a", "app.b"}


def test_a_file_that_a_shared_import_made_does_not_help_another_module(failing):
    files = dict.fromkeys(["a.py", "b.py"], "import app.maker")
    files |= {"maker.py": "open('made', 'a').close()", "needy.py": "open('made').close()"}
    assert failing(files) == {"app.needy"}


def test_nothing_passes_inside_a_package_that_another_module_had_helped(failing):
    files = {"maker.py": "open('made', 'a').close()", "needy/__init__.py": "open('made').close()", "needy/a.py": ""}
    assert failing(files) == {"app.needy", "app.needy.a"}


def test_a_long_opening_leaves_the_recursion_limit_to_the_module(failing):
    files = {f"m{number}.py": "ready = True" for number in range(100)}
    opening = "".join(f"import app.{name.removesuffix('.py')}\n" for name in files)
    files |= dict.fromkeys(["a.py", "b.py"], f"{opening}def down(n): return n and down(n - 1)\ndown(700)")
    assert not failing(files)


@pytest.mark.parametrize("first", ["app._needy", "supplied"])
def test_an_import_that_works_only_after_another_still_fails(failing, first):
    files = {
        **LARGE,
        "large.py": f"{LARGE['large.py']}, app._supply, supplied",
        "_supply.py": SUPPLYING,
        "_needy.py": "import supplied",
        "early.py": f"import {first}\nimport app.large",
        "late.py": f"import app.large\nimport {first}",
    }
    assert failing(files) == {"app._needy", "app.early"}


def test_an_import_that_must_come_first_is_no_false_alarm(failing):
    files = {**LARGE, "_first.py": "import sys\nassert 'app.large' not in sys.modules"}
    files |= dict.fromkeys(["a.py", "b.py"], "import app._first\nimport app.large")
    files["wrong.py"] = "import app.large\nimport app._first"
    assert failing(files) == {"app.wrong"}


def test_a_large_import_is_made_once_for_all_that_start_from_it(failing, tmp_path):
    count = tmp_path / "count"
    files = {**LARGE, "large.py": f"{LARGE['large.py']}\nopen({str(count)!r}, 'a').write('.')"}
    files |= {f"p{number}/m.py": "import app.x\nimport app.large" for number in range(5)}
    assert not failing(files)
    assert len(count.read_text()) == (2 if hasattr(os, "fork") else 6)  # once on its own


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
        odd.append("import sys\nassert 'supplied' not in sys.modules")
        lines.append(chance.choices(["", *odd], [12, 1, 3, 2, 0.5, 2])[0])
        path = f"{name}/__init__" if name in ("p", "q") else name.replace(".", "/")
        files[f"{path}.py"] = "\n".join([*lines, "V = 1"])
    assert failing(files) == failing(files, alone=True)
