"""Overrides, exclusions, kept extras, and inputs that are left out."""

import pytest
from kit import sdist, wheel


@pytest.fixture
def forest(index, project):
    index.publish(wheel("oak", needs=["elm[bark]<2", "fir"]), wheel("fir", needs=["yew"]), wheel("yew"), wheel("ash"))
    for version in ("1.0", "2.0"):
        index.publish(wheel("elm", version, ["ash; extra == 'bark'"], extras=["bark"]))
    project.write("requirements/main.in", "oak\n")
    return project


def test_both_engines_obey_and_removing_the_settings_undoes_them(forest, engine):
    forest.settings('overrides = ["elm>=2"]\nexclude = ["fir"]')
    forest("lock").clean()
    assert forest.pins() == ["ash==1.0", "elm==2.0", "oak==1.0"]
    assert "lock format 2" in forest.lock_file().read_text()
    forest("lock", "--check").clean()
    forest.settings("")
    forest("verify").clean()
    forest("lock", "--check").only("stale", "overrides")
    forest("lock").clean()
    assert forest.pins() == ["ash==1.0", "elm==1.0", "fir==1.0", "oak==1.0", "yew==1.0"]
    assert "lock format 1" in forest.lock_file().read_text()


def test_an_excluded_package_need_not_exist_and_a_flag_need_not_be_repeated(index, project, engine):
    index.publish(wheel("oak", needs=["absent"]))
    project.write("requirements/main.in", "oak\n")
    project("lock", "--unsafe-package", "Absent").clean()
    before = project.snapshot()
    project("lock", "--check").clean()
    project("lock").clean()
    assert project.snapshot() == before
    project.settings("exclude = []")
    project("lock").only("unresolvable", "absent")


def test_an_override_reaches_what_an_sdist_and_the_wheel_ask_for(index, project):
    index.publish(sdist("oak", needs=["elm<2"]), wheel("elm"), wheel("elm", "2.0"))
    project.settings('overrides = ["elm>=2"]\nno-binary = ["oak"]')
    project("run", project.put(wheel("app", needs=["oak", "elm==1.0"]))).clean()
    assert project.pins("wheel") == ["elm==2.0", "oak==1.0"]


def test_an_override_with_a_marker_drops_the_package_elsewhere(forest):
    forest.settings("overrides = [\"fir; sys_platform == 'win32'\"]")
    forest("lock", "--platform", "linux", "--platform", "windows").clean()
    assert 'fir==1.0 ; sys_platform == "win32"' in forest.pins()


def test_an_override_that_nothing_needs_is_pointed_out(forest):
    forest.settings('overrides = ["elm>=2", "elk>=2"]')
    forest("lock").only("warning unused-override", "elk")
    forest("lock", "--check").only("warning unused-override", "elk")
    forest.settings('overrides = ["elm>>2"]')
    forest("lock").stopped(2, "elm>>2")


def test_extras_are_kept_until_they_are_stripped_again(forest):
    forest("lock", "--no-strip-extras").clean()
    assert "elm[bark]==1.0" in forest.pins() and forest.pip_accepts(forest.lock_file())
    before = forest.snapshot()
    forest("lock").clean()
    assert forest.snapshot() == before
    forest("lock", "--check", "--strip-extras").only("stale", "strip-extras")
    forest("lock", "--strip-extras").clean()
    assert "elm==1.0" in forest.pins()


@pytest.mark.parametrize("spelling", ["docs", "docs.in", "requirements/d*.in"])
def test_an_input_can_be_left_out(forest, spelling):
    forest.write("requirements/docs.in", "absent\n")
    forest.settings(f'exclude-inputs = ["{spelling}"]')
    forest("lock").clean()
    assert forest.lock_file().exists() and not forest.lock_file("docs").exists()
