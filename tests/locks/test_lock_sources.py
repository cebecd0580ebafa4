"""Inputs that are gone, that only a build tells, that are other locks, or that the output would replace."""

import pytest
from kit import wheel
from kit.packages import source_tree
from kit.programs import make_symlink


def test_a_lock_whose_input_is_gone_is_a_warning(index, project):
    index.publish(wheel("oak"))
    project.write("requirements/main.in", "oak")
    old = project.write("requirements/old.in", "oak")
    project("lock").clean()
    old.unlink()
    for command in (["lock"], ["lock", "--check"], ["verify"], ["run", project.put(wheel("app"))]):
        project(*command).only("warning orphaned-lock", "requirements/old.in")
    project.lock_file("old").unlink()
    project("lock", "--check").clean()


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        (["dev.in", "-o", "deep.txt"], None),
        (["dev.in", "-o", "link.txt"], None),
        (["other.in", "-c", "deep.txt", "-o", "deep.txt"], None),
        ([], 'locks.dev = { inputs = ["dev.in"], output = "deep.txt" }'),
        ([], 'locks.dev.inputs = ["dev.in"]\nlocks.other = { inputs = ["other.in"], output = "deep.txt" }'),
    ],
)
def test_the_output_is_never_an_input(project, arguments, output):
    project.write("dev.in", "-r base.txt")
    project.write("other.in", "")
    project.write("base.txt", "-c deep.txt")
    deep = project.write("deep.txt", "oak<2")
    if "link.txt" in arguments:
        make_symlink(project.root / "link.txt", deep)
    project.settings(output or "")
    before = project.snapshot()
    project("lock", *arguments).stopped(2, "both an input and the output")
    assert project.snapshot() == before


@pytest.mark.parametrize("flag", ["-r", "-c"])
def test_a_layer_lends_its_option_lines(index, project, flag):
    index.publish(wheel("oak"))
    project.put(wheel("helper"), "vendor")
    project.write("requirements/main.in", "--find-links ../vendor\nhelper")
    project.write("requirements/dev.in", f"{flag} main.txt\nhelper")
    project("lock").clean()
    assert "--find-links ../vendor" in project.lock_file("dev").read_text()
    project("lock", "--check").clean()
    project.write("requirements/dev.in", "oak")
    assert set(project("lock", "--check").found) == {"stale"}


def test_a_file_that_gives_way_to_the_index_is_drift(index, project):
    index.publish(wheel("oak"))
    project.write("requirements/main.in", "./" + project.put(wheel("oak"), "vendor"))
    project("lock").clean()
    project.write("requirements/main.in", "oak")
    project("lock", "--check").only("stale", "needs oak")


def test_the_backend_tells_what_the_project_does_not_state(index, project):
    def depend_on(*needs):
        for name, content in source_tree(wheel("app", needs=needs)).items():
            project.write(name, content)

    index.publish(wheel("oak"), wheel("elm"))
    depend_on("oak")
    project("lock").clean()
    index.publish(wheel("oak", "2.0"))
    project("lock", "-P", "oak").clean()
    assert project.pins("wheel") == ["oak==2.0"]
    depend_on("oak", "elm")
    project("lock", "--check").only("stale", "elm")
    project.write("own_backend.py", "raise SystemExit('no compiler')")
    project("lock", "--upgrade").only("build-failed", "no compiler")


def test_locking_nothing_is_no_success(project):
    project("lock", "--wheel", project.put(wheel("app"))).clean()
    project("lock", "--upgrade").stopped(3, "--wheel")


def test_pytest_stays_once_arguments_have_called_for_it(index, project):
    index.publish(wheel("pytest", files={"pytest/__init__.py": "", "pytest/__main__.py": "print('ran')"}))
    path = project.put(wheel("app"))
    project("lock", "--wheel", path).clean()
    finding = project("run", path, "--locked", "--", "tests/test_a.py").only("stale", "pytest")
    assert finding["hint"].startswith("list pytest in requirements/wheel.in, then run `wheelproof lock --wheel dist")
    project("run", path, "--", "tests/test_a.py").stopped(3, "pytest ran no test")  # it is a stand-in
    before = project.snapshot()
    project("lock", "--wheel", path).clean()
    assert project.pins("wheel") == ["pytest==1.0"]
    assert project.snapshot() == before


def test_a_name_with_a_line_break_adds_no_line_to_a_lock(index, project):
    index.publish(wheel("oak"))
    project.write("pyproject.toml", '[project]\nname = "app\\n--pre #"\nversion = "1"\ndependencies = ["oak"]')
    project("lock").stopped(2, "line break")
    assert not project.lock_file("wheel").exists()
