"""The commands on a lock that uv wrote, and on files in formats that are not read."""

import sys
import tomllib

import pytest
from kit import HERE, sdist, wheel
from uv import find_uv_bin

BOTH = ("--platform", "linux", "--platform", "windows")
LINUX_ONLY = "py3-none-manylinux_2_17_x86_64"

POETRYS_HASH = "7cd42e7bea966dddc16c50bbf4779b552aeb06fbcf8c329a12e629ccef2794ba"  # from Poetry 2.5.3


def declare(project, needs, more="", python=f">={HERE}"):
    table = f'[project]\nname = "demo"\nversion = "1.0"\nrequires-python = "{python}"\ndependencies = {needs}\n'
    project.write("pyproject.toml", table + more)


def uv_lock(project, index, needs, more="", **keywords):
    declare(project, needs, more, **keywords)
    done = project.call(find_uv_bin(), "lock", "--no-cache", "--python", sys.executable, "--default-index", index.url)
    assert done.exit == 0, done


def test_a_group_that_has_no_file_for_a_platform_is_named(project, index):
    index.publish(wheel("oak"), wheel("elm", tag=LINUX_ONLY))
    uv_lock(project, index, ["oak"], '[dependency-groups]\ndocs = ["elm"]\n', python=f"=={HERE}.*")
    finding = project("verify", *BOTH).only("no-installable-file", "elm", "only for the group docs")
    assert finding["targets"] == [f"{HERE} win_amd64"]
    assert "`uv lock --upgrade-package elm`" in finding["hint"]


def test_overrides_caps_and_members_raise_no_alarm(project, index):
    index.publish(wheel("oak", needs=["elm<2", "demo"], python=">=3.8,<3.9"), wheel("elm", "2.0"))
    uv_lock(project, index, ["oak"], '[tool.uv]\noverride-dependencies = ["elm>=2"]\n')
    project("verify", "uv.lock", *BOTH).clean()


def test_each_conflicting_group_is_checked(project, index):
    releases = index.publish(wheel("oak"), wheel("oak", "2.0"))
    groups = '[dependency-groups]\nold = ["oak<2"]\nnew = ["oak>=2"]\n'
    uv_lock(project, index, [], groups + '[tool.uv]\nconflicts = [[{group = "old"}, {group = "new"}]]\n')
    for release in releases:
        release.yanked = "broken"
    assert project("verify", "uv.lock").found == ["yanked", "yanked"]


def test_only_a_flag_asks_for_a_target_that_the_lock_rules_out(project, index):
    index.publish(wheel("oak", tag=LINUX_ONLY))
    ours = '[tool.wheelproof]\npython = ["3.8"]\nplatforms = ["linux", "windows"]\n'
    uv_lock(project, index, ["oak"], ours + "[tool.uv]\nenvironments = [\"sys_platform == 'linux'\"]\n")
    project("verify").clean()
    assert "`uv lock`" in project("verify", "--python", "3.8").only("python-excluded")["hint"]
    project("verify", *BOTH).only("no-installable-file", "only where")


def test_a_wheel_that_came_later_would_spare_a_build(project, index):
    index.publish(sdist("oak"))
    uv_lock(project, index, ["oak"])
    index.publish(wheel("oak"))
    project("verify").only("warning hash-incomplete")


@pytest.mark.parametrize(
    ("needs", "words"), [(["oak>1"], "pins oak 1.0"), (["oak", "elm"], "does not have"), ([], "oak")]
)
def test_a_lock_that_does_not_match_its_project_is_stale(project, index, needs, words):
    index.publish(wheel("oak"))
    uv_lock(project, index, ["oak"])
    declare(project, needs)
    assert "`uv lock`" in project("verify").only("stale", words)["hint"]


def test_a_poetry_lock_is_compared_with_poetrys_own_table(project, index):
    oak = index.publish(wheel("oak"))
    project.write(
        "poetry.lock",
        '[[package]]\nname = "oak"\nversion = "1.0"\npython-versions = "*"\ngroups = ["main"]\n'
        f'files = [{{file = "{oak.filename}", hash = "sha256:{oak.digest()}"}}]\n'
        '[metadata]\nlock-version = "2.1"\npython-versions = "^3.10"\ncontent-hash = "CONTENT"\n'.replace(
            "CONTENT", POETRYS_HASH
        ),
    )
    table = '[tool.poetry]\nname = "demo"\nversion = "1.0"\n[tool.poetry.dependencies]\npython = "^3.10"\n'
    project.write("pyproject.toml", table + 'oak = "^1.0"\n')
    project("verify", "--deep").clean()
    project.write("pyproject.toml", table + 'oak = ">=1.0"\n')
    project("verify").only("stale", "Poetry takes it for outdated")
    project.write("pyproject.toml", table + 'oak = "^2.0"\n')
    assert "`poetry lock`" in project("verify").only("stale", "pins oak 1.0")["hint"]


def test_an_override_for_one_package_is_honoured(project, index):
    index.publish(wheel("oak", needs=["elm<2"]), wheel("elm", "2.0"))
    override = '{ package = { name = "oak" }, dependencies = ["elm>=2"] }'
    uv_lock(project, index, ["oak"], f"[tool.uv]\noverride-dependencies = [{override}]\n")
    project("verify").clean()


def test_a_first_lock_takes_the_pins_and_a_later_difference_is_noted(project, index):
    index.publish(wheel("oak"), wheel("elm"), wheel("fir"))
    uv_lock(project, index, ["oak", "elm", "fir; os_name == 'nt'"])
    index.publish(wheel("oak", "2.0"))
    project.write("requirements/main.in", "oak\n")
    report = project("lock").clean().report
    assert project.pins() == ["oak==1.0"]
    assert project.lock_file().read_text().count("# platform:") == 1
    assert any("uv.lock were taken over" in note for note in report["notes"])
    assert all(change["old"] is None for change in report["changes"])
    assert "`constraints`" in project("lock", "-P", "oak").clean().report["notes"][0]
    notes = project("verify").clean().report["notes"]
    assert any("oak 2.0 (not 1.0)" in note and "`constraints`" in note for note in notes)


@pytest.mark.parametrize("name", ["uv.lock", "poetry.lock", "pdm.lock"])
def test_a_first_lock_says_that_it_could_not_take_the_pins(project, index, name):
    index.publish(wheel("oak"))
    project.write(name, "<<<<<<< HEAD\n")
    project.write("requirements/main.in", "oak\n")
    (note,) = project("lock").clean().report["notes"]
    assert note.startswith(f"the pins of {name} were not taken over")
    assert "line 1" in note
    assert project("lock").clean().report["notes"] == []


def test_export_and_diff(project, index):
    index.publish(wheel("oak"), wheel("elm"), wheel("fir"))
    needs = ["oak", "fir; os_name == 'nt'"]
    uv_lock(project, index, needs, '[dependency-groups]\ndocs = ["elm", "fir"]\n')
    notes = project("export", "uv.lock", "-o", "pylock.toml").clean().report["notes"]
    packages = tomllib.loads((project.root / "pylock.toml").read_text())["packages"]
    assert {package["name"]: "marker" in package for package in packages} == {"oak": False, "fir": True}
    assert "1 package for docs" in notes[0]
    project.write("before", (project.root / "uv.lock").read_text())
    uv_lock(project, index, [*needs, "elm"])
    reasons = {change["package"]: change["reason"] for change in project("diff", "before", "uv.lock").report["changes"]}
    assert reasons["elm"] == "now is part of a plain install"
    assert "oak" not in reasons


def test_a_trial_installs_only_what_the_wheel_needs(project, index):
    index.publish(wheel("oak"), wheel("elm", tag="py3-none-win_amd64"))
    uv_lock(project, index, ["oak"], '[dependency-groups]\ndocs = ["elm"]\n')
    index.publish(wheel("oak", "2.0"))
    project.put(wheel("demo", needs=["oak"], files={"demo/__init__.py": "import oak\nassert oak.version == '1.0'"}))
    project("test", "dist", "--lock", "uv.lock", "--engine", "uv").clean()
