"""The tests of a workspace's members, run from its root."""

from kit.packages import WORKSPACE, repacked, wheel, write_member

SITE = '[project]\nname = "site"\nversion = "1"\ndependencies = ["core", "elm"]\n[tool.uv]\npackage = false\n'


def test_each_member_is_tested_with_what_it_needs(index, project):
    index.publish(*repacked("pytest"), wheel("oak"), wheel("elm"))
    project.write(
        "pyproject.toml", WORKSPACE + '[tool.wheelproof]\ntests = ["packages/core/tests", "packages/site/tests"]\n'
    )
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef shared():\n    return 1\n")
    for name in ("core", "addon"):
        write_member(project, name)
        project.write(f"packages/{name}/tests/test_it.py", "import core, oak\ndef test_it(shared):\n    assert shared")
    with (project.root / "packages/core/pyproject.toml").open("a") as pyproject:
        pyproject.write('[dependency-groups]\ndev = ["oak"]\n')
    project.write("packages/site/pyproject.toml", SITE)
    project.write("packages/site/main.py", "import core, elm")
    project.write("packages/site/tests/test_it.py", "import main\ndef test_it():\n    assert main.elm")
    report = project("run").clean().report
    names = [test["name"] for test in report["tests"]]
    assert names == ["packages/core/tests/test_it.py::test_it", "packages/site/tests/test_it.py::test_it"]
    assert any("packages/addon/tests did not run" in note for note in report["notes"])


def test_a_workspace_with_no_package_runs_as_an_application(index, project):
    index.publish(wheel("elm"))
    project.write("pyproject.toml", WORKSPACE + '[tool.wheelproof]\ncommands = [["python", "-c", "import elm"]]\n')
    project.write("packages/top/pyproject.toml", SITE.replace('"site"', '"top"').replace('"core", "elm"', '"site"'))
    project.write("packages/site/pyproject.toml", SITE.replace('"core", ', ""))
    project("run").clean()
    assert project.pins("wheel") == ["elm==1.0"]
    project("prove").stopped(2, "no member of the workspace is a package")
