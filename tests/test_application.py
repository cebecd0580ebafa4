"""Applications, which have locks and no wheel."""

from kit import wheel
from test_environments import repacked

APPLICATION = '[project]\nname = "shop"\nversion = "0"\n{}\n[tool.uv]\npackage = false\n[tool.wheelproof]\n{}\n'


def describe(project, settings="", table=""):
    project.write("pyproject.toml", APPLICATION.format(table, settings))


def test_commands_see_the_main_lock_alone(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    describe(project, 'commands = ["python app.py"]')
    project.write("requirements/main.in", "oak")
    project.write("requirements/dev.in", "elm")
    project.write("helper.py", "import oak")
    project.write("app.py", "import helper")
    assert "1 pin from wheel_test/main_lock" in project("run").clean().reasons("install")
    assert not list(project.root.rglob("__pycache__"))
    project.write("helper.py", "import elm")
    project("test").only("command-failed", "elm")


def test_the_projects_dependencies_are_the_main_lock(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    table = 'dependencies = ["oak"]\noptional-dependencies.tall = ["elm"]'
    describe(project, 'api-modules = ["app"]', table)
    project.write("app.py", "import oak, elm")
    project("run", "--extra", "tall").clean()
    project("test").only("command-failed", "elm")


def test_a_stale_lock_is_not_installed(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    project.write("requirements/web.in", "oak")
    assert "none of the application's code ran" in str(project("run").clean().report["notes"])
    project.write("requirements/web.in", "oak\nelm")
    outcome = project("run", "--locked")
    outcome.only("stale", "elm")
    assert "an earlier step did not pass" in outcome.reasons("install")
    project("test").only("stale", "elm")


def test_several_locks_need_a_choice(project):
    project.write("requirements/web.in", "oak")
    project.write("requirements/worker.in", "elm")
    project("run").stopped(2, "web", "worker", "--lock")


def test_prove_says_what_to_run_instead(project):
    describe(project)
    project("prove").stopped(2, "package = false", "run --locked")


def test_tools_that_no_lock_has_leave_the_main_pins_alone(index, project):
    index.publish(wheel("oak"), *repacked("pytest"))
    project.write("requirements/main.in", "oak")
    project.write("pyproject.toml", '[dependency-groups]\ntest = ["oak"]\n[tool.wheelproof]\ntests = ["tests"]')
    project("lock").clean()
    index.publish(wheel("oak", "2.0"))
    project.write("app.py", "from importlib.metadata import version\nOAK = version('oak')")
    project.write("tests/test_app.py", "import app\ndef test_oak():\n    assert app.OAK == '1.0'")
    outcome = project("test").clean()
    assert outcome.reasons("pytest") == "1 passed"
    assert "temporary lock" in str(outcome.report["notes"])
