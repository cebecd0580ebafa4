"""The workflows that `init` writes."""

import json
import os
import re
import subprocess
import sys
import textwrap

import pytest

from wheelproof.model.targets import Platform
from wheelproof.scaffold.workflows import Package, WorkflowPlan, workflow_files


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


def test_maturin_builds_for_each_platform():
    platforms = tuple(map(Platform.parse, ["linux", "musllinux_1_2_x86_64", "win32"]))
    release = workflow_files(WorkflowPlan(packages=(Package(".", "maturin"),), platforms=platforms))[
        "wheelproof-release.yml"
    ]
    builds = [json.loads(line) for line in re.findall(r"- (\{.*\})", release)]
    assert [tuple(build.values()) for build in builds] == [
        ("windows-latest", "i686-pc-windows-msvc", "auto", "x86"),
        ("ubuntu-latest", "x86_64-unknown-linux-gnu", "auto", ""),
        ("ubuntu-latest", "x86_64-unknown-linux-musl", "musllinux_1_2", ""),
    ]
