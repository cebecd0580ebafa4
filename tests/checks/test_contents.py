"""Comparing a wheel with its sources, its siblings and the release before."""

import random

from kit import wheel

INIT = "demo/__init__.py"


def test_a_large_release_before_shows_a_lost_type_marker(project, index):
    ballast = {INIT: "", "demo/ballast.bin": random.Random(0).randbytes(2**21 + 1)}
    current = wheel("demo", files=ballast)
    index.publish(wheel("demo", "0.9", files={**ballast, "demo/py.typed": ""}), current)
    outcome = project("prove", project.put(current))
    (finding,) = [finding for finding in outcome.report["findings"] if finding["code"] == "file-missing"]
    assert "demo/py.typed, which release 0.9 has" in finding["message"]


def test_a_module_that_the_imports_miss_is_reported_once(project, index):
    project.env["WHEELPROOF_PUBLISH"] = "false"
    project.write("pyproject.toml", "[project]\nname = 'demo'\nversion = '1.0'")
    project.write(INIT, "")
    project.write("demo/sub/__init__.py", "")
    outcome = project("prove", project.put(wheel("demo", files={INIT: "import demo.sub"})))
    assert [finding["code"] for finding in outcome.report["findings"]] == ["module-missing"]
