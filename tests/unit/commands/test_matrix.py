"""The jobs of a CI matrix."""

from wheelproof.commands.matrix import matrix
from wheelproof.project.settings import load_settings

LINUX = "3.12 manylinux_2_28_x86_64"
WINDOWS = "3.12 win_amd64"
BOTH = 'platforms = ["linux", "windows"]'


def settings_for(folder, text):
    (folder / "pyproject.toml").write_text(f"[tool.wheelproof]\n{text}\n")
    return load_settings(folder, {})


def test_each_target_gets_a_runner(tmp_path):
    jobs = matrix(settings_for(tmp_path, f'python = ["3.12"]\n{BOTH}'))["include"]
    assert {f"{job['python']} {job['platform']}": job["os"] for job in jobs} == {
        LINUX: "ubuntu-latest",
        WINDOWS: "windows-latest",
    }
