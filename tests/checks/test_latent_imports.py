"""Faults that a plain import of each module would miss, or that a name could hide."""

import pytest
from kit import wheel

LAZY = "import importlib\n__all__ = {}\ndef __getattr__(name):\n    return importlib.import_module('app.' + name)\n"
EXITS = "import sys\ntry:\n    import {}\nexcept ImportError:\n    sys.exit('install it')\ndef main(): pass"


def findings(project, files, scripts=()):
    members = {f"app/{name}.py": text for name, text in {"__init__": "", **files}.items()}
    points = "[console_scripts]\n" + "".join(f"s{n} = app.{module}:main\n" for n, module in enumerate(scripts))
    report = project("test", project.put(wheel("app", files=members, entry_points=points))).report
    return {(finding["severity"], finding["code"], finding["module"]) for finding in report["findings"]}


@pytest.mark.usefixtures("index")
def test_what_a_script_is_certain_to_meet_is_an_error(project):
    files = {
        "exits/__main__": EXITS.format("ash"),
        "nameless/__main__": "import sys\nsys.exit(0)",
        "runs/__main__": "import sys\ndef main(): return 0\nsys.exit(main())",
        "direct": "def main():\n    import elm",
        "helper": "import sys\ndef _run():\n    import app.heavy\ndef main():\n    sys.exit(_run())",
        "heavy": "import yew",
        "reexport": "from app.real import main",
        "real": "def main():\n    import oak",
        "optional": "def main(plot=False):\n    if plot:\n        import pine",
    }
    scripts = ["exits.__main__", "nameless.__main__", "runs.__main__", "direct", "helper", "reexport", "optional"]
    assert findings(project, files, scripts) == {
        ("error", "undeclared-dependency", "app.exits.__main__"),
        ("error", "entry-point-broken", "app.nameless.__main__"),
        ("error", "undeclared-dependency", "app.direct"),
        ("error", "undeclared-dependency", "app.heavy"),
        ("error", "undeclared-dependency", "app.real"),
    }


@pytest.mark.usefixtures("index")
def test_an_absent_module_is_found_wherever_it_is_asked_for(project):
    files = {
        "lazy/__init__": LAZY.format(["fine", "plot"]),
        "fine": "",
        "migrations/__init__": "",
        "migrations/0001_initial": "import app.gone1",
        "here": "import sys\ndef f():\n    if sys.version_info >= (3,):\n        import app.gone2",
        "elsewhere": "import sys\ndef f():\n    if sys.version_info < (3,):\n        import app.gone3",
        "flag": "def f(mode):\n    if mode == FAST:\n        import app.gone4",
        "run_time": "from typing import TYPE_CHECKING\ndef f():\n    if not TYPE_CHECKING:\n        import app.gone5",
        "__main__": "if __name__ == '__main__':\n    import app.gone6",
        "test/__init__": "",
        "test/client": "import app.gone7",
        "api": "def f():\n    import app.test.client",
    }
    errors = ["lazy", "migrations.0001_initial", "here", "run_time", "__main__", "test.client"]
    expected = {("error", "module-missing", f"app.{name}") for name in errors}
    assert findings(project, files) == {*expected, ("warning", "module-missing", "app.flag")}


@pytest.mark.usefixtures("index")
def test_nothing_excuses_all_that_a_wheel_ships(project):
    package = wheel("app", files={"app/console.py": "import __pypy__"})
    project("test", project.put(package)).only("import-failed", "app.console")
