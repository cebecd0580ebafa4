"""Applications, which have locks and no wheel."""

from kit import wheel
from kit.packages import repacked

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


def test_a_renamed_application_is_still_checked(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    describe(project, table='dependencies = ["oak"]')
    project("lock").clean()
    project.write("pyproject.toml", APPLICATION.format('dependencies = ["elm"]', "").replace("shop", "store"))
    assert "stale" in project("lock", "--check").found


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


def test_the_api_modules_file_is_read(project):
    describe(project, 'api-modules-file = "api.txt"')
    project("run").stopped(2, "api.txt is not in the project")
    project.write("api.txt", "absent  # moved away")
    project("test").only("command-failed", "absent")


def test_a_check_compares_another_tools_lock_with_the_project(index, project):
    index.publish(wheel("oak"))
    describe(project, table='requires-python = ">=3.9"\ndependencies = ["oak"]')
    assert project.uv("lock").exit == 0
    assert project("lock", "--check").clean().reasons("lock") == "current"
    text = (project.root / "pyproject.toml").read_text()
    project.write("pyproject.toml", text.replace("[tool.uv]", '[tool.uv]\ndev-dependencies = ["oak>1"]'))
    assert "uv lock" in project("lock", "--check").only("stale", "oak>1")["hint"]


def test_a_file_of_pins_has_no_ranges_and_no_input(project):
    project.write("requirements.txt", f"oak==1.0 --hash=sha256:{'0' * 64}")
    project("test", "--lowest").stopped(2, "only pins", "main.in")
    project("lock", "--check").stopped(2, "wheelproof verify requirements.txt")


def test_the_lowest_versions_keep_to_poetrys_ranges(index, project):
    index.publish(wheel("oak", "0.1"), wheel("oak", "1.0"), wheel("oak", "1.5"))
    poetry = '[tool.poetry]\npackage-mode = false\ndependencies.oak = "^1.0"\n'
    project.write("pyproject.toml", poetry + '[tool.wheelproof]\napi-modules = ["app"]')
    entry = '[[package]]\nname = "oak"\nversion = "1.5"\ngroups = ["main"]\nfiles = []\n'
    project.write("poetry.lock", entry + '[metadata]\nlock-version = "2.1"\npython-versions = "*"')
    project.write("app.py", "from importlib.metadata import version\nassert version('oak') == '1.0'")
    project("test", "--lowest").clean()
    project.write("pyproject.toml", poetry.replace("^1.0", "^2"))
    project("lock", "--check").only("stale", "pins oak 1.5")


def test_the_build_lock_serves_another_tools_lock(index, project):
    index.publish(wheel("oak"))
    describe(project, "lock-build = true", 'requires-python = ">=3.9"\ndependencies = ["oak"]')
    assert project.uv("lock").exit == 0
    project("run").clean()
    assert [path.name.partition("_")[0] for path in (project.root / "wheel_test").iterdir()] == ["build"]
    project("lock", "--check").clean()
