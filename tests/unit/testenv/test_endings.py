"""Which ways for a program to end show that it lacks something."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from wheelproof.system.interpreters import detect_host
from wheelproof.system.process import Runner
from wheelproof.testenv.endings import fatal_lack
from wheelproof.testenv.environment import Environment
from wheelproof.testenv.failures import FailureKind
from wheelproof.testenv.tasks import Guest, Task, TaskKind

TRY = "try:\n    import bee\nexcept ImportError:\n"
BESIDE = "os.path.dirname(__file__)"

LACKING = {
    "uncaught": ("def main(): import bee", "bee"),
    "name": ("def main(): start()", "start"),
    "attribute of a module": ("def main(): os.nothing", "nothing"),
    "no such function": ("", "main"),
    "packaged file": (f"def main(): open({BESIDE} + '/data/a.txt')", "a.txt"),
    "exit in the handler": (f"{TRY}    sys.exit('sorry')", "bee"),
    "hard exit in the handler": (f"{TRY}    os._exit(1)", "bee"),
    "stand-in": (f"{TRY}    def main(): sys.exit(1)", "bee"),
    "flag": (f"{TRY}    bee = None\ndef main():\n    if not bee:\n        return 1", "bee"),
    "returned": ("def run():\n try: import bee\n except Exception: return 2\ndef main(): return run()", "bee"),
    "status kept": ("def main():\n try: start()\n except Exception: code = 1\n sys.exit(code)", "start"),
    "used after all": (f"{TRY}    pass\ndef main(): bee.fly()", "No module named 'bee'"),
}
SOUND = {
    "usage": "def main(): sys.exit('usage')",
    "arguments": "def main(): sys.argv[2]",
    "user's file": "def main(): open('settings.toml')",
    "attribute of an object": "def main(): None.name",
    "optional import": f"{TRY}    bee = None\ndef main(): sys.exit(2)",
    "optional import, then usage": f"{TRY}    bee = None\ndef main():\n    if len(sys.argv) < 3:\n        return 2",
    "working fallback": f"{TRY}    def main():\n        if len(sys.argv) < 3:\n            sys.exit(2)",
    "caught, with status 0": f"{TRY}    sys.exit(0)",
}


@pytest.fixture(scope="module")
def environment():
    runner = Runner()
    host = detect_host()
    environment = Environment(runner, host, runner.folder("venv"), host.python)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment.folder], check=True)
    (environment.site / "demo").mkdir()
    yield environment
    runner.close()


def run(environment, source, timeout=60):
    file = environment.site / "demo/__init__.py"
    file.write_text(f"import os, sys\n{source}\n")
    task = Task(TaskKind.CALL, "demo", "main")
    bytecode = environment.runner.folder("bytecode")
    guest = Guest(environment, {str(file): "demo/__init__.py"}, bytecode, timeout, trace=True)
    outcomes = guest.run_alone(task, launcher="demo")
    ending = outcomes.failed.get(task)
    was_write_refused = any(refused.action == "write to" for refused in outcomes.refused)
    lack = ending and fatal_lack(ending, SimpleNamespace(modules={"demo"}), was_write_refused=was_write_refused)
    return ending, lack


@pytest.mark.parametrize("name", LACKING)
def test_a_lack_is_found(environment, name):
    source, missing = LACKING[name]
    _, lack = run(environment, source)
    assert missing in str(lack)


@pytest.mark.parametrize("name", SOUND)
def test_other_endings_are_no_fault(environment, name):
    ending, lack = run(environment, SOUND[name])
    assert ending is None or ending.kind is FailureKind.RAISED
    assert lack is None


def test_a_program_that_goes_on_is_stopped(environment):
    ending, lack = run(environment, "import time\ndef main(): time.sleep(60)", timeout=0.2)
    assert ending.kind is FailureKind.TIMED_OUT
    assert lack is None


def test_sockets_are_refused(environment, index):
    ending, lack = run(environment, f"from urllib.request import urlopen\ndef main(): urlopen({index.url!r})")
    assert ending.kind is FailureKind.REFUSED_CONNECTION
    assert lack is None


def test_the_environment_is_left_as_it_was(environment):
    ending, _ = run(environment, f"def main(): open({BESIDE} + '/state', 'w')")
    assert ending.kind is FailureKind.REFUSED_WRITE
    assert [path.name for path in (environment.site / "demo").iterdir()] == ["__init__.py"]
