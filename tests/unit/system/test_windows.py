"""What Windows does in its own way: ending processes, replacing files, finding Pythons, long paths and code pages."""

import contextlib
import itertools
import locale
import os
import stat
import sys
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from wheelproof.locks.move import move, recover
from wheelproof.model.errors import UsageError
from wheelproof.model.targets import Python
from wheelproof.system.files import url_path
from wheelproof.system.interpreters import detect_host, find_interpreter
from wheelproof.system.process import Runner

if sys.platform != "win32":
    pytest.skip("needs Windows", allow_module_level=True)

import _winapi
import winreg

# A venv's python.exe is a launcher with a job object of its own, which would do some of the work under test.
PYTHON = sys._base_executable
MAX_PATH = 260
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
KILLED = """
import os, sys
from pathlib import Path
from wheelproof.locks.move import move
folder, countdown = Path(sys.argv[1]), [int(sys.argv[2])]
def hook(event, arguments):
    if event in ("os.rename", "os.remove"):
        countdown[0] -= 1
        if countdown[0] == 0:
            os._exit(1)
sys.addaudithook(hook)
move({folder / "a.txt": b"new", folder / "b.txt": b"new", folder / "sub/c.txt": b"new"})
"""
BEFORE = {"a.txt": "old", "b.txt": "old"}
AFTER = {"a.txt": "new", "b.txt": "new", "c.txt": "new"}


@pytest.fixture
def runner():
    runner = Runner()
    yield runner
    runner.close()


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


def test_a_timeout_ends_the_child_and_what_it_started(runner, tmp_path):
    finished = runner.run([PYTHON, "-I", "-S", "-c", PARENT, tmp_path / "pid", "120"], timeout=10)
    assert finished.timed_out
    assert finished.status != 0
    assert has_ended(tmp_path / "pid")


def test_a_process_does_not_outlive_the_child_that_started_it(runner, tmp_path):
    finished = runner.run([PYTHON, "-I", "-S", "-c", PARENT, tmp_path / "pid", "0"], timeout=120)
    assert (finished.status, finished.timed_out) == (0, False)
    assert has_ended(tmp_path / "pid")
    scratch = runner.scratch()
    runner.close()
    assert not scratch.exists()


def contents(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


def old_locks(folder):
    folder.mkdir(exist_ok=True)
    for name, text in BEFORE.items():
        (folder / name).write_text(text)
    return {folder / name: b"new" for name in BEFORE}


def test_a_kill_at_each_step_of_the_move_ends_with_all_or_none(project):
    seen = []
    for step in range(1, 20):
        folder = project.root / str(step)
        old_locks(folder)
        if project.call(sys.executable, "-c", KILLED, folder, str(step)).exit == 0:
            break
        recover([folder, folder / "sub"])
        seen.append(contents(folder))
    assert [state for state, _ in itertools.groupby(seen)] == [BEFORE, AFTER]
    assert contents(folder) == AFTER


def test_a_lock_that_another_program_has_open_changes_no_lock(tmp_path):
    files = old_locks(tmp_path)
    with (tmp_path / "b.txt").open(), pytest.raises(UsageError, match=r"b\.txt.*No lock was changed"):
        move(files)
    assert contents(tmp_path) == BEFORE


def test_a_read_only_lock_ends_with_all_or_none_and_no_copies(tmp_path):
    files = old_locks(tmp_path)
    (tmp_path / "b.txt").chmod(stat.S_IREAD)
    with contextlib.suppress(UsageError):  # Windows refuses to replace it, but Wine lets root do so
        move(files)
    assert contents(tmp_path) in (BEFORE, dict.fromkeys(BEFORE, "new"))


@pytest.fixture
def find(tmp_path, monkeypatch):
    """Looks for the running Python's version as a run under another Python would, with nothing on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path / "pyenv"))
    host = detect_host()
    return lambda: find_interpreter(host.python, tmp_path / "cache", replace(host, python=Python.parse("3.8")))


def test_a_python_of_pyenv_win_is_found(find, tmp_path):
    folder = tmp_path / "pyenv/pyenv-win/versions" / detect_host().python.full_version
    venv.create(tmp_path / "made")
    folder.parent.mkdir(parents=True)
    (tmp_path / "made/Scripts").rename(folder)
    (tmp_path / "made/pyvenv.cfg").rename(folder / "pyvenv.cfg")
    assert Path(find().executable) == folder / "python.exe"


def test_a_python_on_path_is_found(find, tmp_path, monkeypatch):
    venv.create(tmp_path / "made")
    monkeypatch.setenv("PATH", str(tmp_path / "made/Scripts"))
    assert find().python == detect_host().python


def test_a_python_in_the_registry_is_found(find):
    series = detect_host().python.series
    company = rf"Software\Python\WheelproofTest{os.getpid()}"
    keys = [company, rf"{company}\{series}", rf"{company}\{series}\InstallPath"]
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, keys[-1]) as key:
        winreg.SetValueEx(key, "ExecutablePath", 0, winreg.REG_SZ, PYTHON)
    try:
        assert find().python == detect_host().python
    finally:
        for name in reversed(keys):
            winreg.DeleteKey(winreg.HKEY_CURRENT_USER, name)


def test_long_paths_and_read_only_files_are_removed(runner):
    scratch = runner.scratch()
    file = Path(rf"\\?\{scratch}", *["d" * 50] * 6, "a.txt")
    assert len(str(file)) > MAX_PATH
    file.parent.mkdir(parents=True)
    file.touch()
    file.chmod(stat.S_IREAD)
    runner.close()
    assert not scratch.exists()


@pytest.mark.skipif(locale.getencoding() != "cp1252", reason="needs the Western code page")
def test_a_childs_output_is_read_in_the_code_page_or_in_utf8(runner):
    """Python writes to a file in the first, and uv and git in the second. A build's output has both."""
    code = r"""
import sys
for stream in (sys.stdout, sys.stderr):
    print("caf\xe9", file=stream, flush=True)
    stream.buffer.write("\u0142\n".encode())
"""
    finished = runner.run([PYTHON, "-I", "-S", "-c", code], timeout=120)
    assert finished.stdout == finished.stderr == "caf\xe9\n\u0142\n"


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:///C:/my%20wheels", "C:/my wheels"),
        ("file://localhost/C:/wheels", "C:/wheels"),
        ("file://server/share/wheels", "//server/share/wheels"),
        ("file:////server/share/wheels", "//server/share/wheels"),
        ("file:///wheels", "/wheels"),
        ("file:wheels", "wheels"),
    ],
)
def test_a_file_url_names_a_drive_a_share_or_a_folder(url, path):
    assert url_path(url) == Path(path)
