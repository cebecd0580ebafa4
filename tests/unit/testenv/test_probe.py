"""What the code under test sees of the probe, and what the probe refuses it."""

import ast
import marshal
import shutil
import subprocess
import sys

import pytest

from wheelproof.testenv.guest import probe

STATE = "(sorted(sys.modules), sys.path)"
WITNESS = f"""
import sys
state = repr({STATE})
import inspect
caller = sys._getframe(1)
while "importlib" in caller.f_code.co_filename:
    caller = caller.f_back
assert inspect.getmodule(caller) is sys.modules["__main__"]
raise ValueError(state)
"""


def test_a_module_sees_nothing_of_the_probe_but_a_main_script(tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    task = {"id": 0, "kind": "import", "module": "witness", "name": "", "before": [], "is_core": False}
    plan = {"tasks": [task], "results": str(tmp_path / "results"), "timeout": 60, "fork": False}
    plan |= {"is_program": False, "site": str(tmp_path / "site"), "own_files": set(), "scratch": [str(tmp_path)]}
    plan["bytecode"] = str(tmp_path)
    (tmp_path / "plan").write_bytes(marshal.dumps(plan))
    (tmp_path / "plain.py").write_text(f"import os, sys\nprint({STATE})")
    python = [sys.executable, "-E", "-S"]  # which leaves the script's folder on sys.path, for the witness

    subprocess.run([*python, shutil.copy(probe.__file__, tmp_path), tmp_path / "plan"], check=True)
    rows = map(ast.literal_eval, (tmp_path / "results").read_text().splitlines())
    [row] = [row for row in rows if "failure" in row]
    assert row["failure"]["types"][0] == "ValueError"
    modules, path = ast.literal_eval(row["failure"]["message"])
    plain_modules, plain_path = ast.literal_eval(subprocess.check_output([*python, tmp_path / "plain.py"], text=True))
    assert set(modules) - set(plain_modules) <= {"witness", "faulthandler", "gc", "resource", "select"}
    assert path == plain_path


def test_a_script_may_make_a_socket_pair_as_windows_does_but_no_other_connection(tmp_path, monkeypatch):
    monkeypatch.setitem(probe.plan, "results", str(tmp_path / "results"))
    event = ("socket.connect", (None, ("127.0.0.1", 9)))

    def socketpair():
        probe.audit(*event)

    socketpair()
    with pytest.raises(OSError, match=probe.CONNECTION_REFUSAL):
        probe.audit(*event)
