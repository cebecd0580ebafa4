"""The workflows that `init` writes, and the runners that their jobs get."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

from wheelproof.model.report import Report, SkipCause, Step
from wheelproof.model.targets import Target
from wheelproof.project.matrix import runner_for, without_runner
from wheelproof.report.merging import JobReport, merge
from wheelproof.scaffold.workflows import Package, WorkflowPlan, workflow_files

LINUX = "3.12 manylinux_2_28_x86_64"
MAINFRAME = "3.12 manylinux_2_28_s390x"
WINDOWS = "3.12 win_amd64"


@pytest.mark.parametrize(
    ("label", "runner"),
    [
        (LINUX, "ubuntu-latest"),
        ("3.9 manylinux_2_17_aarch64", "ubuntu-24.04-arm"),
        ("3.12 macos", "macos-latest"),
        ("3.11 win_arm64", "windows-11-arm"),
        ("3.10 win_arm64", None),
        ("3.12 win32", None),
        ("3.12 musllinux_1_2_x86_64", None),
        ("3.12 manylinux_2_99_x86_64", None),
        ("3.12 linux_i686", None),
        ("3.12 linux_armv7l", None),
        ("3.12 linux_ppc64le", None),
        (MAINFRAME, None),
    ],
)
def test_a_target_gets_only_a_runner_that_can_run_it(label, runner):
    assert runner_for(Target.parse(label)) == runner


def merged(expected, left):
    steps = (
        Step("install", "passed", "", targets=(LINUX,)),
        Step("install", "skipped", "", targets=left, cause=SkipCause.FOREIGN_PLATFORM),
    )
    jobs = [JobReport("job.json", Report("run", steps=steps))]
    return merge(jobs, expected, str, strict=False, unrunnable=without_runner(expected))


def test_a_target_with_no_runner_is_complete_and_said_not_to_have_run():
    report = merged([LINUX, MAINFRAME], left=(MAINFRAME,))
    assert report.exit_code == 0
    assert MAINFRAME in report.notes[0]


@pytest.mark.parametrize("lost", [MAINFRAME, WINDOWS])
def test_a_target_whose_job_is_lost_stays_incomplete(lost):
    report = merged([LINUX, lost], left=(WINDOWS,))
    assert [step.targets for step in report.steps if step.status == "incomplete"] == [(lost,)]


@pytest.mark.parametrize(
    ("target", "verified", "exit_code"),
    [(MAINFRAME, "passed", 0), (MAINFRAME, "incomplete", 3), (WINDOWS, "passed", 3)],
)
def test_a_job_that_could_install_nothing_is_excused_only_for_that(target, verified, exit_code):
    steps = (
        Step("verify", verified, "", targets=(target,)),
        Step("install", "incomplete", "nothing was installed"),
        Step("install", "skipped", "", targets=(target,), cause=SkipCause.FOREIGN_PLATFORM),
    )
    jobs = [JobReport("job.json", Report("run", steps=steps))]
    assert merge(jobs, [], str, strict=False, unrunnable=without_runner([target])).exit_code == exit_code


def test_an_application_has_no_release():
    assert list(workflow_files(WorkflowPlan(packages=()))) == ["wheelproof.yml", "wheelproof-refresh.yml"]


@pytest.mark.parametrize(("builder", "action"), [("cibuildwheel", "pypa/cibuildwheel"), ("maturin", "maturin-action")])
def test_native_wheels_are_uploaded_from_the_projects_folder(builder, action):
    release = workflow_files(WorkflowPlan(packages=(Package(".", builder),), folder="py/core"))[
        "wheelproof-release.yml"
    ]
    assert action in release
    assert 'path: "py/core/wheelhouse"' in release
    assert "# include" not in release


def test_names_stay_text_in_yaml_and_in_branch_filters():
    check = workflow_files(WorkflowPlan(default_branch="c++", folder="__NAME__: #1"))["wheelproof.yml"]
    assert r'branches: ["c\\+\\+"]' in check
    assert 'working-directory: "__NAME__: #1"' in check


@pytest.mark.parametrize("builder", [None, "cibuildwheel", "maturin"])
def test_a_name_never_becomes_an_expression(builder):
    name = "${{ secrets.KEY }}"
    plan = WorkflowPlan(default_branch=name, folder=name, packages=(Package(name, builder),), install_source=name)
    for text in workflow_files(plan).values():
        assert name not in text
        assert "\n    working-directory" not in text  # GitHub allows no expression in the workflow's own defaults
        assert text.count("working-directory: \"${{ '$' }}{{ secrets.KEY }}\"") == text.count("runs-on:")


@pytest.mark.skipif(sys.platform == "win32", reason="the step runs on Linux")
def test_the_matrix_step_fails_when_the_command_does(tmp_path):
    check = workflow_files(WorkflowPlan())["wheelproof.yml"]
    script = textwrap.dedent(re.search(r"id: matrix\n +run: \|\n((?: {10}.*\n)+)", check)[1])
    (tmp_path / "pyproject.toml").write_text("[tool.wheelproof]\nplatforms = ['amiga']\n")
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "GITHUB_OUTPUT": "output"}
    result = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, check=False)
    assert result.returncode == 2
    assert not (tmp_path / "output").exists()
