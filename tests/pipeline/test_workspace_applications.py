"""Workspaces that mix packages with a root or a member that has no wheel."""

from kit.packages import WORKSPACE, wheel, write_member

SHARED = """
[project]
name = "shared"
version = "1"
dependencies = ["oak"]
optional-dependencies = {fast = ["ash"]}
[build-system]
requires = []
build-backend = "never_built"
[tool.uv]
package = false
"""
ROOT = """
[project]
name = "shop"
version = "1"
dependencies = ["core", "elm", "shared[fast]"]
[tool.wheelproof]
commands = [["python", "main.py"]]
api-modules = ["main", "core"]
"""


def test_the_root_runs_with_its_dependencies_and_the_wheels_do_not(index, project):
    index.publish(wheel("oak"), wheel("elm"), wheel("ash"), wheel("shared", "9.0"))
    project.write("pyproject.toml", ROOT + WORKSPACE)
    project.write("main.py", "import ash, core, elm, oak")
    project.write("packages/shared/pyproject.toml", SHARED)
    write_member(project, "core")
    assert project("run").clean().reasons("commands") == "2 commands"
    assert project.pins("wheel") == ["ash==1.0", "elm==1.0", "oak==1.0"]

    write_member(project, "core", code="import elm")
    outcome = project("run")
    outcome.only("undeclared-dependency", "elm")
    assert outcome.reasons("commands") == "a member's wheel did not pass"


def test_a_wheel_that_requires_a_virtual_member_runs_but_cannot_be_released(index, project):
    index.publish(wheel("oak"))
    project.write("pyproject.toml", WORKSPACE)
    project.write("packages/shared/pyproject.toml", SHARED)
    write_member(project, "core", ["shared"], code="import oak")
    project("run", "--project", "packages/core").clean()
    assert project("prove").found == ["unresolvable", "upload-refused"]  # the sample has no readme
