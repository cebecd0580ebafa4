"""Targets that were only read, or have no wheel: in the grid, and when reports are merged."""

from dataclasses import replace

from wheelproof.model.report import Report, SkipCause, Step
from wheelproof.report.grid import grid
from wheelproof.report.markdown import render_markdown
from wheelproof.report.merging import JobReport, mentioned_targets, merge
from wheelproof.report.terminal import render_terminal

LINUX = "3.12 manylinux_2_28_x86_64"
MACOS = "3.12 macosx_14_0_arm64"
WINDOWS = "3.12 win_amd64"
INSPECTED = Step("inspect", "passed", subject="a.whl")
READ = Step("read", "passed", subject="a.whl", targets=(WINDOWS,))
NO_WHEEL = Step("read", "skipped", targets=(MACOS,), cause=SkipCause.NO_WHEEL)
FOREIGN = Step("install", "skipped", targets=(MACOS, WINDOWS), cause=SkipCause.FOREIGN_PLATFORM)


def ran(target):
    return [Step(name, "passed", subject="a.whl", targets=(target,)) for name in ("install", "import")]


def report(*steps):
    return Report("test", steps=steps)


def merged(*reports):
    jobs = [JobReport("job.json", each) for each in reports]
    return merge(jobs, [LINUX, MACOS, WINDOWS], str, strict=False)


ON_LINUX = report(INSPECTED, READ, NO_WHEEL, FOREIGN, *ran(LINUX))


def test_only_a_target_that_ran_is_said_to_pass():
    verified = Step("verify", "passed", targets=(LINUX, MACOS, WINDOWS))
    names, rows = grid(report(verified, *ON_LINUX.steps))
    assert names == ["verify", "inspect", "install", "import"]
    assert rows == {
        LINUX: ["passed", "passed", "passed", "passed"],
        MACOS: ["verified", "no wheel", "no wheel", None],
        WINDOWS: ["verified", "read", "skipped", None],
    }


def test_the_formats_show_both():
    assert f"| `{WINDOWS}` | read | skipped |" in render_markdown(ON_LINUX)
    [row] = [line for line in render_terminal(ON_LINUX, 100).splitlines() if "3.12 macos " in line]
    assert "no wheel" in row
    assert "ok" not in row


def test_a_failure_stays_in_the_rows_that_it_concerns():
    by_reading = report(INSPECTED, replace(READ, status="failed"), *ran(LINUX))
    in_its_wheel = report(INSPECTED, Step("inspect", "failed", subject="b"), replace(READ, subject="b"), *ran(LINUX))
    for each in (by_reading, in_its_wheel):
        rows = grid(each).rows
        assert (rows[LINUX][0], rows[WINDOWS][0]) == ("passed", "failed")


def test_reading_covers_no_target():
    for step in (READ, replace(READ, status="failed")):
        [gap] = [step for step in merged(report(step, NO_WHEEL, *ran(LINUX))).steps if step.name == "report"]
        assert (gap.status, gap.targets) == ("incomplete", (MACOS, WINDOWS))


def test_a_job_that_ran_the_target_has_the_last_word():
    result = merged(ON_LINUX, report(*ran(WINDOWS)), report(*ran(MACOS)))
    assert result.ok
    assert "read" not in [step.name for step in result.steps]


def test_a_target_that_was_only_read_calls_for_no_job():
    jobs = [JobReport("job.json", report(READ, *ran(LINUX)))]
    assert list(map(str, mentioned_targets(jobs))) == [LINUX]
