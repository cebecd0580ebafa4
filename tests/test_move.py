"""The move is all or nothing, whatever stops it."""

import itertools
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from kit import wheel
from kit.project import COMMAND

from wheelproof.locking.move import move, recover

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX file modes, limits or SIGKILL")

# Moves three files, and is stopped just before its Nth operation on the file system.
STOPPED = """
import os, signal, sys
from pathlib import Path
from wheelproof.locking.move import move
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
from wheelproof.locking.move import move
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


@posix
def test_a_write_that_fails_changes_no_lock(index, project):
    import resource

    index.publish(wheel("oak"), wheel("elm"))
    project.write("requirements/a.in", "oak\n")
    project.write("requirements/b.in", "elm\n")
    project("lock").clean()
    index.publish(wheel("oak", tag="py3-none-win32"), *(wheel("elm", tag=f"cp3{n}-none-win32") for n in range(40)))
    before = project.snapshot()
    project.env.pop("COVERAGE_PROCESS_CONFIG", None)  # its data file would meet the limit too
    project.env["PYTHONDONTWRITEBYTECODE"] = "1"  # and bytecode would be left cut short
    outcome = project(
        "lock", "--refresh-hashes", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    )
    outcome.stopped(2, "b_lock", "File too large")
    assert project.snapshot() == before


def test_two_runs_at_once_lose_neither_update(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    project.write("requirements/main.in", "oak\nelm\n")
    project("lock").clean()
    index.publish(wheel("oak", "2.0"), wheel("elm", "2.0"))
    index.delay = 0.2
    runs = [project.spawn(*COMMAND, "lock", "-P", name) for name in ("oak", "elm")]
    for run in runs:
        run.communicate(timeout=120)
    assert [run.returncode for run in runs] == [0, 0]
    assert project.pins() == ["elm==2.0", "oak==2.0"]
    assert len(list(project.lock_file().parent.iterdir())) == 1
    assert b"\r" not in project.lock_file().read_bytes()


def test_check_sees_an_unfinished_move_and_lock_undoes_it(index, project):
    index.publish(wheel("oak"))
    project.write("requirements/main.in", "oak\n")
    project("lock").clean()
    before = project.snapshot()
    project.write("wheel_test/.wheelproof-move", "[]")
    project("lock", "--check").only("stale", "killed")
    assert "undone" in project("lock").clean().report["notes"][0]
    assert project.snapshot() == before


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM"])
def test_an_interrupt_leaves_no_child_and_no_folder(index, project, engine, number):
    index.publish(wheel("oak"))
    project.write("requirements/main.in", "oak\n")
    asked = threading.Event()
    released = threading.Event()
    index.intercept = lambda request: request.path.endswith(".metadata") and (asked.set() or released.wait(60))
    with project.spawn(*COMMAND, "lock", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        assert asked.wait(60)
        children = [
            pid for path in Path(f"/proc/{run.pid}/task").glob("*/children") for pid in path.read_text().split()
        ]
        run.send_signal(getattr(signal, number))
        _, said = run.communicate(timeout=30)
    released.set()
    assert (run.returncode, said) == (130, b"wheelproof: interrupted\n")
    assert children
    assert not any(Path("/proc", pid).exists() for pid in children)
    assert not list(project.temporary.iterdir())
    assert not project.lock_file().exists()
