"""The runner that a target gets."""

import pytest

from wheelproof.model.targets import Target
from wheelproof.project.matrix import runner_for

LINUX = "3.12 manylinux_2_28_x86_64"
MAINFRAME = "3.12 manylinux_2_28_s390x"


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
