"""`diff` against a git revision."""

import os
import subprocess

import pytest
from kit.programs import require_git

from wheelproof.commands.diff import diff
from wheelproof.project.settings import load_settings


@pytest.mark.parametrize(("folder", "name"), [(".", "sub/all.txt"), ("sub", "all.txt"), ("sub", "sub/all.txt")])
def test_includes_come_from_the_same_revision(folder, name, tmp_path, monkeypatch):
    require_git()
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/all.txt").write_text("-r ../base.txt\n-e .\n")
    (tmp_path / "base.txt").write_text("oak==1.0\n")
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@a.example", "commit", "-m1"]):
        subprocess.run(["git", *command], cwd=tmp_path, env=env, check=True, capture_output=True)
    (tmp_path / "base.txt").write_text("oak==2.0\n")
    monkeypatch.chdir(tmp_path / folder)
    report = diff(load_settings(tmp_path, {}), f"HEAD:{name}", str(tmp_path / "sub/all.txt"))
    assert [(change.old, change.new) for change in report.changes] == [("1.0", "2.0")]
    assert report.exit_code == 0
