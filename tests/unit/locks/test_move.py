"""The move is all or nothing, whatever stops it."""

import itertools
import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from wheelproof.locks.move import move, recover

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX file modes, limits or SIGKILL")
# Moves three files, and is stopped just before its Nth operation on the file system.
STOPPED = """
import os, signal, sys
from pathlib import Path
from wheelproof.locks.move import move
folder, countdown, number = Path(sys.argv[1]), [int(sys.argv[2])], int(sys.argv[3])
def hook(event, arguments):
    if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.chmod"):
        countdown[0] -= 1
        if countdown[0] == 0:
            signal.raise_signal(number)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(hook)
move({folder / "a.txt": b"new", folder / "b.txt": b"new", folder / "sub/c.txt": b"new"})
"""
BEFORE = {"a.txt": "old", "b.txt": "old"}
AFTER = {"a.txt": "new", "b.txt": "new", "c.txt": "new"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("number", [pytest.param("SIGKILL", marks=posix), "SIGINT"])
def test_a_stop_at_each_step_ends_with_all_or_none(project, number):
    seen = []
    for step in range(1, 100):
        folder = project.root / str(step)
        for name, text in BEFORE.items():
            project.write(f"{step}/{name}", text)
        arguments = map(str, (folder, step, getattr(signal, number).value))
        if project.call(sys.executable, "-c", STOPPED, *arguments).exit == 0:
            break
        locks = {name: text for name, text in contents(folder).items() if name[0] != "."}
        assert set(locks.values()) <= {"old", "new"}
        assert number == "SIGKILL" or locks in (BEFORE, AFTER)
        recover([folder, folder / "sub"])
        seen.append(contents(folder))
    assert [state for state, _ in itertools.groupby(seen)] == [BEFORE, AFTER]
    assert contents(folder) == AFTER


@posix
def test_modes_and_symbolic_links_are_kept(tmp_path):
    (tmp_path / "real.txt").write_text("old")
    (tmp_path / "real.txt").chmod(0o640)
    (tmp_path / "link.txt").symlink_to("real.txt")
    move({tmp_path / "link.txt": b"new"})
    assert (tmp_path / "link.txt").is_symlink()
    assert (tmp_path / "real.txt").stat().st_mode & 0o777 == 0o640
    assert contents(tmp_path) == {"real.txt": "new", "link.txt": "new"}


@posix
def test_a_read_only_folder_changes_no_lock(project):
    program = """
import os, sys
from pathlib import Path
from wheelproof.locks.move import move
from wheelproof.model.errors import UsageError
if os.getuid() == 0:  # root ignores modes
    os.setuid(65534)
try:
    move({Path(sys.argv[1], "a.txt"): b"new", Path(sys.argv[1], "shut/b.txt"): b"new"})
except UsageError as error:
    print(error)
"""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shut").mkdir()
        for path, mode in ((folder / "a.txt", 0o666), (folder / "shut/b.txt", 0o666)):
            path.write_text("old")
            path.chmod(mode)
        folder.chmod(0o777)
        (folder / "shut").chmod(0o555)
        outcome = project.call(sys.executable, "-c", program, name, cwd=name)
        assert "b.txt: Permission denied" in outcome.out
        assert contents(folder) == BEFORE


def test_a_removal_is_undone_with_the_rest_of_a_move(tmp_path, monkeypatch):
    gone = tmp_path / "a.vcs.txt"
    gone.write_text("old")
    rename = Path.replace

    def interrupted(source, destination):
        if destination.name == "b.txt":
            raise KeyboardInterrupt
        return rename(source, destination)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        move({gone: None, tmp_path / "b.txt": b"new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.vcs.txt": "old"}
    move({gone: None, tmp_path / "b.txt": b"new"})
    assert [path.name for path in tmp_path.iterdir()] == ["b.txt"]
