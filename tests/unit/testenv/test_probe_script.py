"""The probe's files, joined into one script."""

import ast
import marshal
import subprocess
import sys
from collections import Counter

from wheelproof.trials.probe_script import probe_script
from wheelproof.trials.results import parse_rows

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


def test_no_part_rebinds_a_name_of_another(tmp_path):
    names = Counter()
    for statement in ast.parse(probe_script(tmp_path).read_bytes()).body:
        match statement:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                names[name] += 1
    assert [name for name, count in names.items() if count > 1] == []


def test_a_module_sees_nothing_of_the_probe_but_a_main_script(tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    task = {"id": 0, "kind": "import", "module": "witness", "name": "", "before": [], "is_core": False}
    plan = {"tasks": [task], "results": str(tmp_path / "results"), "timeout": 60, "fork": False}
    (tmp_path / "plan").write_bytes(marshal.dumps(plan))
    (tmp_path / "plain.py").write_text(f"import os, sys\nprint({STATE})")
    python = [sys.executable, "-E", "-S"]  # which leaves the script's folder on sys.path, for the witness

    subprocess.run([*python, probe_script(tmp_path), tmp_path / "plan"], check=True)
    [row] = parse_rows((tmp_path / "results").read_text())
    assert row["failure"]["types"][0] == "ValueError"
    modules, path = ast.literal_eval(row["failure"]["message"])
    plain_modules, plain_path = ast.literal_eval(subprocess.check_output([*python, tmp_path / "plain.py"], text=True))
    assert set(modules) - set(plain_modules) <= {"witness", "faulthandler", "resource", "select"}
    assert path == plain_path
