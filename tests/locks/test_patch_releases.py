"""A lock for a Python series serves each of its patch releases."""

import sys

from kit import entry, wheel
from kit.project import HERE
from packaging.markers import Marker

NEXT = f"{HERE}.{sys.version_info.micro + 1}"
EARLY = f'python_full_version < "{NEXT}"'
LATE = f'python_full_version >= "{NEXT}"'


def test_an_early_dependency_is_pinned_and_installs(index, project, engine):
    index.publish(wheel("oak", needs=[f"fir; {EARLY}"]), wheel("fir"))
    project("run", project.put(wheel("demo", needs=["oak"]))).clean()
    assert project.pins("wheel") == [f"fir==1.0 ; {EARLY}", "oak==1.0"]
    assert project.pip_accepts(project.lock_file("wheel"))


def test_versions_can_differ_between_patch_releases(index, project, engine):
    index.publish(wheel("oak", needs=[f"fir<2; {EARLY}", f"fir>=2; {LATE}"]), wheel("fir"), wheel("fir", "2.0"))
    project.write("requirements/requirements.in", "oak\n")
    project("lock").clean()
    assert project.pins("requirements") == [f"fir==1.0 ; {EARLY}", f"fir==2.0 ; {LATE}", "oak==1.0"]
    assert project("lock").clean().reasons("move") == ""
    project("lock", "--check").clean()
    project("verify").clean()


def test_releases_that_a_pin_rules_out_need_no_pins(index, project):
    index.publish(wheel("oak", needs=[f"fir; {EARLY}"], python=f">={NEXT}"))
    project.write("requirements/requirements.in", "oak\n")
    project("lock").clean()
    assert project.pins("requirements") == ["oak==1.0"]
    project("lock", "--check").clean()


def test_verify_sees_what_only_early_releases_lack(index, project):
    oak = index.publish(wheel("oak", needs=[f"fir; {EARLY}"]))
    project.verify(entry(oak)).only("dependency-missing", "fir")


def test_pip_tools_needs_no_interpreter_of_an_early_release(index, project):
    project.env["WHEELPROOF_ENGINE"] = "pip-tools"
    index.publish(wheel("oak"), wheel("fir"))
    project.write("requirements/base.in", f"oak\nfir; python_full_version == '{HERE}.0'\n")
    project.write("requirements/dev.in", "-r ../wheel_test/base_lock_" + HERE.replace(".", "_") + ".txt\n")
    project("lock").clean()
    assert project.pins("dev") == [f'fir==1.0 ; python_full_version < "{HERE}.1"', "oak==1.0"]
    project("lock", "--check").clean()


def test_a_pin_that_leaves_early_releases_out_gets_an_older_one_beside_it(index, project, engine):
    index.publish(wheel("oak"), wheel("oak", "2.0", python=f">={NEXT}"))
    path = project.put(wheel("demo", needs=["oak"]))
    project("run", path).clean()
    assert project.pins("wheel") == [f"oak==1.0 ; {EARLY}", f"oak==2.0 ; {LATE}"]
    index.requests.clear()
    project("lock", "--check", "--wheel", path).clean()
    assert not index.requests


def test_early_releases_that_the_wheel_leaves_out_need_no_pins(index, project):
    index.publish(wheel("oak"), wheel("oak", "2.0", python=f">={NEXT}"))
    project("lock", "--wheel", project.put(wheel("demo", needs=["oak"], python=f">={NEXT}"))).clean()
    assert project.pins("wheel") == ["oak==2.0"]


def test_a_lock_for_macos_serves_its_later_releases(index, project):
    needs = ['elm; platform_release >= "24.0"', 'fir<2; platform_release < "25"', 'fir>=2; platform_release >= "25"']
    oak, _, fir, _ = index.publish(wheel("oak", needs=needs), wheel("elm"), wheel("fir"), wheel("fir", "2.0"))
    project.write("requirements/main.in", 'oak; sys_platform == "darwin"')
    project("lock", "--platform", "linux", "--platform", "macos").clean()
    for release, expected in {
        "23.6.0": "fir==1.0",
        "24.1.0": "fir==1.0",
        "25.0.0": "fir==2.0",
        "27.3.0": "fir==2.0",
    }.items():
        there = {"sys_platform": "darwin", "platform_release": release}
        pins = [line.split(" ; ") for line in project.pins()]
        assert [pin for pin, marker in pins if Marker(marker).evaluate(there)] == ["elm==1.0", expected, "oak==1.0"]
    project("lock", "--check").clean()
    project("verify").clean()
    finding = project.verify(entry(oak) + entry(fir), "--platform", "macos").report["findings"][0]
    assert finding["targets"] == [f"{HERE} macosx_14_0_arm64"] and "platform_release" in finding["message"]
