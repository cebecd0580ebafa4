"""Fetching wheels and really importing them. Everything is kept in a folder, and done only once."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from wheelproof.analysis.module_names import lineage
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.targets import Target

IMPORTER = Path(__file__).with_name("truth_importer.py")
WINE_SCRIPT = Path(__file__).parents[1] / "scripts/_wine.sh"
SECONDS_FOR_A_WHEEL = 180
UV_PLATFORMS = {"linux": "linux", "win32": "windows"}


@dataclass(frozen=True)
class Failure:
    kind: str  # the exception's class
    message: str
    module: str | None = None  # that an ImportError names
    place: str = ""  # the last line of the wheel's own code that ran
    in_dependency: bool = False
    in_standard_library: bool = False


Outcomes = dict[str, Failure | None]


@dataclass(frozen=True)
class Interpreter:
    target: Target
    command: list[str]
    environment: dict[str, str]

    @property
    def slug(self) -> str:
        return str(self.target).replace(" ", "-")


@dataclass(frozen=True)
class Wheel:
    pin: str
    path: Path

    @functools.cached_property
    def modules(self) -> Wheel:
        return Wheel(open_archive(read_wheel(self.path)))

    def is_skipped(self, module: str) -> bool:
        """Programs, tests and examples are not imported."""
        return any(self.modules.why_not_imported(name) for name in lineage(module) if name in self.modules.all)

    def dependencies(self, target: Target) -> set[str]:
        with zipfile.ZipFile(self.path) as archive:
            metadata = archive.read(f"{self.modules.archive.info}/METADATA").decode()
        headers = metadata.replace("\r\n", "\n").partition("\n\n")[0].splitlines()
        listed = [Requirement(line.partition(":")[2]) for line in headers if line.startswith("Requires-Dist:")]
        return {need.name for need in listed if target.matches(str(need.marker or ""))}


def run(*command: str | Path) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}")
    return done.stdout


def under_wine(target: Target, folder: Path) -> Interpreter:
    script = 'source "$@" >&2 && export windows_python && env -0'
    printed = run("bash", "-c", script, "bash", WINE_SCRIPT, folder / "wine", str(target.python))
    environment = dict(variable.split("=", 1) for variable in printed.split("\0") if variable)
    return Interpreter(target, ["wine", environment["windows_python"]], environment)


def fetch(pins: list[str], folder: Path) -> list[Wheel]:
    """pip takes one release of a project at a time, so a project's second pin goes in a second batch."""
    waiting = [pin for pin in pins if not _downloaded(pin, folder)]
    while waiting:
        batch = {Requirement(pin).name: pin for pin in waiting}.values()
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--platform=any", "--ignore-requires-python"]
        run(sys.executable, "-m", "pip", "download", *options, "--dest", folder / "wheels", *batch)
        waiting = [pin for pin in waiting if pin not in batch]
    return [Wheel(pin, _downloaded(pin, folder)[0]) for pin in pins]


def _downloaded(pin: str, folder: Path) -> list[Path]:
    prefix = pin.replace("-", "_").replace("==", "-").lower() + "-"
    return [path for path in folder.glob("wheels/*.whl") if path.name.lower().startswith(prefix)]


def install_dependencies(wheels: list[Wheel], interpreter: Interpreter, folder: Path) -> None:
    """Fill one folder for all wheels with the newest releases that the target takes, whatever the wheels' bounds."""
    target = interpreter.target
    names = sorted(set().union(*(wheel.dependencies(target) for wheel in wheels)))
    if not names:
        return
    run(
        *(find_uv_bin(), "pip", "install", "--quiet", "--only-binary=:all:", "--python", sys.executable),
        *("--python-version", str(target.python), "--python-platform", UV_PLATFORMS[target.platform.sys_platform]),
        *("--target", folder / "dependencies" / interpreter.slug, *names),
    )


def log_of(wheel: Wheel, target: Target, folder: Path) -> Path:
    return folder / "outcomes" / str(target).replace(" ", "-") / f"{wheel.path.stem}.jsonl"


def outcomes(wheel: Wheel, target: Target, folder: Path) -> Outcomes:
    log = log_of(wheel, target, folder)
    if not log.exists():
        return {}
    logged = map(json.loads, log.read_text(encoding="utf-8").splitlines())
    return {module: failure and Failure(**failure) for module, failure in logged}


def not_imported_yet(wheel: Wheel, target: Target, folder: Path) -> list[str]:
    done = outcomes(wheel, target, folder)
    return sorted(name for name in wheel.modules.all if name not in done and not wheel.is_skipped(name))


def import_wheel(wheel: Wheel, interpreter: Interpreter, folder: Path) -> None:
    """Import every module that has no outcome yet. One that ends the process is logged as a crash."""
    log = log_of(wheel, interpreter.target, folder)
    log.parent.mkdir(parents=True, exist_ok=True)
    while waiting := not_imported_yet(wheel, interpreter.target, folder):
        errors = _run_importer(wheel, waiting, interpreter, folder)
        if not log.exists():
            sys.exit(f"Python {interpreter.target} could not start:\n{errors}")
        if left := not_imported_yet(wheel, interpreter.target, folder):
            with log.open("a", encoding="utf-8") as file:
                print(json.dumps([left[0], {"kind": "crash", "message": errors[-200:]}]), file=file)


def _run_importer(wheel: Wheel, modules: list[str], interpreter: Interpreter, folder: Path) -> str:
    site = folder / "unpacked" / wheel.path.stem
    if not site.exists():
        with zipfile.ZipFile(wheel.path) as archive:
            archive.extractall(site)
    scratch = folder / "scratch"
    scratch.mkdir(exist_ok=True)
    job = {
        "modules": modules,
        "tops": sorted({name.partition(".")[0] for name in wheel.modules.all}),
        "site": str(site),
        "dependencies": str(folder / "dependencies" / interpreter.slug),
        "log": str(log_of(wheel, interpreter.target, folder)),
    }
    (scratch / "job.json").write_text(json.dumps(job), encoding="utf-8")
    command = [*interpreter.command, "-I", os.fspath(IMPORTER), "job.json"]
    with contextlib.suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            command,
            cwd=scratch,
            env=interpreter.environment,
            input=b"",
            capture_output=True,
            timeout=SECONDS_FOR_A_WHEEL,
        )
        return done.stderr.decode(errors="replace")
    return "it ran out of time"
