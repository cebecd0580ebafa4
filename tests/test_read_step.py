"""Reading and running together, from the command line."""

from kit import HERE, wheel

BOTH = ("--platform", "linux", "--platform", "windows")
WINDOWS = f"{HERE} win_amd64"
OPENS = "import pathlib\n(pathlib.Path(__file__).parent / 'x.json').read_text()"


def app(source, **options):
    return wheel("app", files={"app/__init__.py": source}, **options)


def outcomes(report, target):
    return [(step["name"], step["status"], step["cause"]) for step in report["steps"] if target in step["targets"]]


def test_a_fault_that_reading_finds_fails_only_its_target(project):
    report = project("test", project.put(app("import fcntl")), "--platform", "windows").report
    [finding] = report["findings"]
    assert (report["status"], finding["code"]) == ("failed", "not-portable")
    assert all(target.endswith("win_amd64") for target in finding["targets"])
    assert outcomes(report, WINDOWS) == [("read", "failed", None), ("install", "skipped", "foreign-platform")]


def test_a_fault_that_is_read_and_run_is_one_finding(project):
    report = project("test", project.put(app(OPENS)), *BOTH).report
    [finding] = report["findings"]
    assert finding["code"] == "import-failed"
    assert WINDOWS in finding["targets"]


def test_a_target_that_no_wheel_fits(project):
    package = app("", tag="py3-none-macosx_11_0_arm64")
    report = project("test", project.put(package), *BOTH).report
    assert report["status"] == "incomplete"
    assert outcomes(report, WINDOWS) == [("read", "skipped", "no-wheel"), ("install", "skipped", "foreign-platform")]
    assert outcomes(report, f"{HERE} manylinux_2_28_x86_64") == [("install", "skipped", "no-wheel")]
