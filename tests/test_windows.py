"""What Windows does in its own way: ending processes, replacing files, finding Pythons, long paths and code pages."""

import subprocess
import sys
import time

import pytest
from kit.project import COMMAND

if sys.platform != "win32":
    pytest.skip("needs Windows", allow_module_level=True)

import _winapi

# A venv's python.exe is a launcher with a job object of its own, which would do some of the work under test.
PYTHON = sys._base_executable
# Starts a sleeper, writes its id to the file that is named first, and then sleeps for the seconds that follow.
PARENT = """
import os, subprocess, sys, time
sleeper = subprocess.Popen([sys.executable, "-I", "-S", "-c", "import time; time.sleep(120)"])
with open(sys.argv[1] + ".part", "w") as stream:
    stream.write(str(sleeper.pid))
os.rename(sys.argv[1] + ".part", sys.argv[1])
time.sleep(float(sys.argv[2]))
"""
# Moves three files, and dies just before its Nth operation on the file system.


def has_ended(pid_file):
    try:
        process = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(pid_file.read_text()))
    except OSError:
        assert pid_file.exists()
        return True
    try:
        return _winapi.WaitForSingleObject(process, 20_000) == _winapi.WAIT_OBJECT_0
    finally:
        _winapi.CloseHandle(process)


def test_killing_the_run_ends_its_processes(project, tmp_path):
    code = "import sys; from wheelproof.system.process import Runner; Runner().run(sys.argv[1:], timeout=120)"
    with project.spawn(sys.executable, "-c", code, PYTHON, "-c", PARENT, tmp_path / "pid", "120") as run:
        while not (tmp_path / "pid").exists():
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
    assert has_ended(tmp_path / "pid")


@pytest.mark.parametrize("code_page", ["cp437", "cp932"])
def test_a_name_that_the_code_page_lacks_is_spelled_out(project, code_page):
    project.env["PYTHONIOENCODING"] = code_page
    run = subprocess.run(
        [*COMMAND, "verify", "\u0142.txt"], cwd=project.root, env=project.env, input=b"", capture_output=True
    )
    assert run.returncode == 2
    assert rb"\u0142.txt" in run.stderr
