"""A user's project, and the command run in it as a child process."""

import json
import locale
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from textwrap import dedent

from uv import find_uv_bin

from kit.launcher import CAN_FORK, launch

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"
HERE = f"3.{sys.version_info.minor}"
# A module of the standard library that this platform lacks, and one that other platforms lack.
FOREIGN_MODULE = "fcntl" if sys.platform == "win32" else "winreg"
NATIVE_MODULE = "winreg" if sys.platform == "win32" else "fcntl"
COMMAND = [sys.executable, "-P", "-m", "wheelproof"]


@cache
def _validator():
    import jsonschema

    schema = json.loads(files("wheelproof").joinpath("report/report.schema.json").read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def _decoded(output):
    """A child's output as text. On Windows, Python writes to a pipe in the ANSI code page, and ends lines with CRLF."""
    if os.name == "nt":
        return output.decode(locale.getencoding(), "replace").replace("\r\n", "\n")
    return output.decode()


@dataclass
class Outcome:
    exit: int
    out: str
    err: str

    def __repr__(self):
        """A JSON report on one line, without what is empty, since pytest cuts a long one short."""
        try:
            out = json.dumps(json.loads(self.out, object_hook=lambda row: {key: row[key] for key in row if row[key]}))
        except ValueError:
            out = self.out
        return f"exit {self.exit}\n{out[:5000]}\n{self.err[-2000:]}"

    @property
    def report(self):
        return json.loads(self.out)

    @property
    def found(self):
        """Each finding's code, with `warning ` before those that are one."""
        return sorted(("warning " if f["severity"] == "warning" else "") + f["code"] for f in self.report["findings"])

    def only(self, code, *words):
        """The run's single finding, which has this code and these words."""
        assert (self.exit, self.found) == (0 if code.startswith("warning ") else 1, [code]), self
        [finding] = self.report["findings"]
        assert all(word in finding["message"] for word in words), self
        return finding

    def clean(self):
        assert (self.exit, self.found) == (0, []), self
        return self

    def stopped(self, exit, *words):
        """The run ended with this status and no finding, and said these words."""
        assert (self.exit, self.found) == (exit, []), self
        said = " ".join([self.report["error"] or "", *(step["reason"] or "" for step in self.report["steps"])])
        assert all(word in said for word in words), self

    def reasons(self, name):
        return " | ".join(step["reason"] or "" for step in self.report["steps"] if step["name"] == name)


class Project:
    def __init__(self, folder, index_url):
        self.root, self.cache, self.temporary = folder / "a pr\u00f6ject", folder / "cache", folder / "tmp"
        self.reports = []
        self.root.mkdir()
        self.temporary.mkdir()
        ambient = re.compile(r"(?i)PIP_|UV_|WHEELPROOF_|GITHUB_|PYTEST_|PYTHON|NO_COLOR|\w+_proxy|NETRC")
        self.env = {name: value for name, value in os.environ.items() if not ambient.match(name)}
        self.env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index_url, "PIP_RETRIES": "1"}
        self.env |= {"WHEELPROOF_CACHE_DIR": str(self.cache), "TMPDIR": str(self.temporary), "WHEELPROOF_ENGINE": "uv"}

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    def settings(self, text):
        self.write("pyproject.toml", "[tool.wheelproof]\n" + dedent(text))

    def put(self, package, folder="dist"):
        self.write(f"{folder}/{package.filename}", package.content)
        return f"{folder}/{package.filename}"

    def lock_file(self, name="main", python=HERE):
        return self.root / f"wheel_test/{name}_lock_{python.replace('.', '_')}.txt"

    def pins(self, name="main", python=HERE):
        """Each entry's first line."""
        return re.findall(r"(?m)^([\w.].*) \\$", self.lock_file(name, python).read_text())

    def snapshot(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def spawn(self, *command, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        is_ours = "wheelproof" in command  # pip and the like need not be measured
        env = {name: value for name, value in self.env.items() if is_ours or not name.startswith("COVERAGE_")}
        return subprocess.Popen(command, **{"cwd": self.root, "env": env, **pipes, **options})

    def call(self, *command, **options):
        with self.spawn(*command, **options) as child:
            try:
                out, err = child.communicate(timeout=180)
            finally:
                child.kill()
        return Outcome(child.returncode, _decoded(out), _decoded(err))

    def plain(self, *arguments, **options):
        if CAN_FORK and not options:
            status, out, err = launch(arguments, self.root, self.env)
            outcome = Outcome(status, out.decode(), err.decode())
        else:
            outcome = self.call(*COMMAND, *arguments, **options)
        assert "internal error" not in outcome.out and ("-v" in arguments or "Traceback" not in outcome.err), outcome
        return outcome

    def __call__(self, command, *arguments, **options):
        """Run a command for its JSON, which must fit the schema."""
        outcome = self.plain(command, "--format", "json", *arguments, **options)
        _validator().validate(outcome.report)
        self.reports.append(outcome.report)
        return outcome

    def verify(self, text, *arguments):
        self.write("pins.txt", text if isinstance(text, bytes) else text.encode())
        return self("verify", "pins.txt", *arguments)

    def uv(self, *words):
        """Run uv itself, with the project's index."""
        flags = ["--no-cache", "--python", sys.executable, "--default-index", self.env["PIP_INDEX_URL"]]
        return self.call(find_uv_bin(), *words, *flags)

    def pip_accepts(self, path):
        flags = ["--dry-run", "--ignore-installed", "--require-hashes", "--no-cache-dir", "--disable-pip-version-check"]
        return self.call(sys.executable, "-m", "pip", "install", *flags, "-r", str(path)).exit == 0
