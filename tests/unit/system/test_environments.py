"""What gets installed, on which interpreters, and the user's own tests and commands."""

import pytest
from kit import HERE, wheel

from wheelproof.model.targets import Python
from wheelproof.system.interpreters import detect_host, find_interpreter


def app(source="", needs=(), **options):
    return wheel("app", needs=needs, files={"app/__init__.py": source}, **options)


@pytest.mark.parametrize("python", ["3.8", "3.10", "3.13"])
def test_another_python_runs_beside_this_one(index, project, python):
    if python == HERE or not find_interpreter(Python.parse(python), project.cache, detect_host()):
        pytest.skip(f"needs Python {python} as a second interpreter")
    index.publish(wheel("oak"))
    source = f"import sys\nassert sys.version_info[1] != {python[2:]}"
    outcome = project(
        "run", project.put(app(source, ["oak"])), "--python", python, "--python", HERE, "--engine", "auto", "--pre"
    )
    assert [target.split()[0] for target in outcome.only("import-failed")["targets"]] == [python]
    assert ("uv resolved" in outcome.reasons("lock")) == (python == "3.8")
