"""The move is all or nothing, whatever stops it."""

import os
import signal
import sys
import threading
from pathlib import Path

import pytest
from kit import wheel
from kit.project import COMMAND

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX file modes, limits or SIGKILL")

# Moves three files, and is stopped just before its Nth operation on the file system.
BEFORE = {"a.txt": "old", "b.txt": "old"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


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
