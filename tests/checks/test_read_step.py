"""Reading and running together, from the command line."""

import sys

from kit import HERE, wheel
from kit.project import NATIVE_MODULE

BOTH = ("--platform", "linux", "--platform", "windows")
WINDOWS = f"{HERE} win_amd64"
LINUX = f"{HERE} manylinux_2_28_x86_64"
NATIVE = WINDOWS if sys.platform == "win32" else LINUX
FOREIGN = LINUX if sys.platform == "win32" else WINDOWS
OPENS = "import pathlib\n(pathlib.Path(__file__).parent / 'x.json').read_text()"


def app(source, **options):
    return wheel("app", files={"app/__init__.py": source}, **options)


def outcomes(report, target):
    return [(step["name"], step["status"], step["cause"]) for step in report["steps"] if target in step["targets"]]


def test_a_fault_that_reading_finds_fails_only_its_target(project):
    _, platform = FOREIGN.split()
    report = project("test", project.put(app(f"import {NATIVE_MODULE}")), "--platform", platform).report
    [finding] = report["findings"]
    assert (report["status"], finding["code"]) == ("failed", "not-portable")
    assert all(target.endswith(platform) for target in finding["targets"])
    assert outcomes(report, FOREIGN) == [("read", "failed", None), ("install", "skipped", "foreign-platform")]


def test_a_fault_that_is_read_and_run_is_one_finding(project):
    report = project("test", project.put(app(OPENS)), *BOTH).report
    [finding] = report["findings"]
    assert finding["code"] == "import-failed"
    assert FOREIGN in finding["targets"]


def test_a_target_that_no_wheel_fits(project):
    package = app("", tag="py3-none-macosx_11_0_arm64")
    report = project("test", project.put(package), *BOTH).report
    assert report["status"] == "incomplete"
    assert outcomes(report, FOREIGN) == [("read", "skipped", "no-wheel"), ("install", "skipped", "foreign-platform")]
    assert outcomes(report, NATIVE) == [("install", "skipped", "no-wheel")]
