"""Each of wheelproof's jobs against the tool that people use for it today. These ask the real index."""

import statistics
import sys
import sysconfig
import zipfile
from dataclasses import replace
from pathlib import Path

from measure import WHEELPROOF, Bench, Command
from uv import find_uv_bin

from wheelproof.model.targets import Python
from wheelproof.system.interpreters import detect_host, find_interpreter

UV = find_uv_bin()
PYTHONS = ("3.10", "3.11", "3.12", "3.13")
PLATFORMS = {"linux": "x86_64-manylinux_2_28", "macos": "aarch64-apple-darwin", "windows": "x86_64-pc-windows-msvc"}
EACH_PYTHON = [word for python in PYTHONS for word in ("--python", python)]


def interpreter(bench: Bench, python: str) -> str:
    found = find_interpreter(Python.parse(python), bench.folder / "interpreters", detect_host())
    return found.executable if found else sys.exit(f"this benchmark needs Python {python}")


def project_with(bench: Bench, source: Path) -> Path:
    project = bench.fresh("project")
    (project / "requirements").mkdir()
    (project / "requirements/main.in").write_bytes(source.read_bytes())
    return project


def verifying(bench: Bench, lock: Path, source: Path) -> None:
    if interpreter(bench, "3.11") != sys.executable:
        sys.exit("run this benchmark with Python 3.11, so that pip installs the same lock")
    project = project_with(bench, source)
    bench.run(
        [WHEELPROOF, "lock", "--engine=uv", *EACH_PYTHON, *(f"--platform={name}" for name in PLATFORMS)], cwd=project
    )
    locks = {python: project / f"wheel_test/main_lock_{python.replace('.', '_')}.txt" for python in PYTHONS}
    bench.run([sys.executable, "-m", "venv", "--without-pip", bench.fresh("venv")])
    empty = bench.folder / "venv/bin/python"

    def cold(path: Path) -> float:
        return bench.run(
            [WHEELPROOF, "verify", path, "--python=3.11", "--platform=linux", "--cache-dir", bench.fresh("cold")]
        )

    dry_run: Command = [UV, "pip", "install", "--dry-run", "--require-hashes", "--python", empty]
    bench.compare(
        "verify the lock, cold; uv", lambda: cold(lock), lambda: bench.run([*dry_run, "--no-cache", "-r", lock]), 1
    )
    pip: Command = [sys.executable, "-m", "pip", "install", "--dry-run", "--require-hashes", "-I", "--no-cache-dir"]
    bench.compare(
        "verify the input's lock, cold; pip",
        lambda: cold(locks["3.11"]),
        lambda: bench.run([*pip, "-r", locks["3.11"]]),
        4,
        3,
    )
    twelve = [
        [*dry_run, "--python-version", f"{python}.99", "--python-platform", triple, "-r", locks[python]]
        for python in PYTHONS
        for triple in PLATFORMS.values()
    ]
    bench.run(*twelve, MACOSX_DEPLOYMENT_TARGET="14.0")
    bench.compare(
        "verify 12 targets, warm; 12 uv dry runs",
        lambda: bench.run([WHEELPROOF, "verify"], cwd=project),
        lambda: bench.run(*twelve, MACOSX_DEPLOYMENT_TARGET="14.0"),
        3,
        3,
    )


def locking(bench: Bench, source: Path) -> None:
    interpreters = {python: interpreter(bench, python) for python in PYTHONS}

    def ours(*flags: str, from_nothing: bool = False) -> float:
        if from_nothing:
            project_with(bench, source)
            bench.fresh("cache")
        return bench.run([WHEELPROOF, "lock", *EACH_PYTHON, *flags], cwd=bench.folder / "project")

    def uv(*flags: str, from_nothing: bool = False) -> float:
        if from_nothing:
            bench.fresh("uv-cache")
            bench.fresh("uv-out")
        compile_: Command = [UV, "pip", "compile", "--quiet", "--generate-hashes", *flags, source]
        return bench.run(
            *([*compile_, "--python", path, "-o", f"uv-out/{name}.txt"] for name, path in interpreters.items())
        )

    bench.compare(
        "lock with uv, from nothing; uv",
        lambda: ours("--engine=uv", from_nothing=True),
        lambda: uv(from_nothing=True),
        0.8,
    )
    bench.compare("lock, nothing changed; uv", ours, uv, 1.5)
    ours("--check")
    bench.compare("lock --check, warm; uv", lambda: ours("--check"), uv, 4)
    ours("--check", "--offline")  # fails if the check needs a request


def pip_compiling(bench: Bench, source: Path) -> None:
    def ours() -> float:
        bench.fresh("cache")
        return bench.run([WHEELPROOF, "lock", "--engine=pip-tools", *EACH_PYTHON], cwd=project_with(bench, source))

    def peer() -> float:
        out = bench.fresh("pip-out")
        flags: Command = ["-S", "-m", "piptools", "compile", "-q", "--generate-hashes", "--allow-unsafe", source]
        commands = ([interpreter(bench, python), *flags, "-o", out / f"{python}.txt"] for python in PYTHONS)
        caches = dict.fromkeys(("PIP_CACHE_DIR", "PIP_TOOLS_CACHE_DIR"), str(out / "cache"))
        return bench.run(*commands, PYTHONPATH=sysconfig.get_path("purelib"), **caches)

    bench.compare("lock with pip-tools, from nothing; pip-compile", ours, peer, 10, 1)


def testing(bench: Bench, name: str, goal: float) -> None:
    wheel = downloaded(bench, name)
    with zipfile.ZipFile(wheel) as archive:
        paths = [
            path.removesuffix(".py").removesuffix("/__init__") for path in archive.namelist() if path.endswith(".py")
        ]
    modules = [path.replace("/", ".") for path in paths if not {"tests", "conftest", "__main__"} & set(path.split("/"))]

    def peer() -> float:
        python = bench.fresh("venv") / "bin/python"
        setup = bench.run(
            [UV, "venv", "--python", sys.executable, "venv"], [UV, "pip", "install", "--python", python, wheel]
        )
        return setup + bench.run(*([python, "-I", "-c", f"import {module}"] for module in modules), exits=(0, 1))

    ours: Command = [WHEELPROOF, "test", wheel, "--engine=uv"]
    bench.compare(f"test {name}; {len(modules)} processes", lambda: bench.run(ours), peer, goal, 2)


def venv_and_pip(bench: Bench, wheel: Path) -> float:
    folder = bench.fresh("venv")
    return bench.run([sys.executable, "-m", "venv", folder], [folder / "bin/pip", "install", wheel])


def proving(bench: Bench) -> None:
    """`prove` on the requests wheel, against a bare install and against the same checks by hand. Caches are warm."""
    wheel = downloaded(bench, "requests")
    tools = bench.fresh("tools") / "bin"
    bench.run(
        [UV, "venv", "--python", sys.executable, "tools"],
        [UV, "pip", "install", "--python", tools / "python", "twine", "check-wheel-contents"],
    )

    def ours() -> float:
        return bench.run([WHEELPROOF, "prove", wheel])

    def with_pip() -> float:
        return venv_and_pip(bench, wheel)

    def with_uv(*arguments: str | Path) -> float:
        python = bench.fresh("venv") / "bin/python"
        return bench.run(
            [UV, "venv", "--python", sys.executable, "venv"],
            [UV, "pip", "install", "--python", python, *arguments],
            [python, "-I", "-c", "import requests"],
        )

    def by_hand() -> float:
        seconds = bench.run([tools / "twine", "check", "--strict", wheel], [tools / "check-wheel-contents", wheel])
        seconds += with_uv(wheel)
        seconds += with_uv("--resolution=lowest", wheel)
        return seconds + with_uv(f"{wheel}[socks,use-chardet-on-py3]")

    for warm_up in (ours, with_pip, by_hand):
        warm_up()
    bench.compare("prove requests, warm; venv and pip install", ours, with_pip, 2)
    bench.compare("prove requests, warm; the checks by hand", ours, by_hand, 1)


def proving_large(bench: Bench, name: str) -> None:
    """A warm `prove` of a large release, which may have findings."""
    wheel = downloaded(bench, name)
    rounds = [
        (*bench.run_with_peak([WHEELPROOF, "prove", wheel], exits=(0, 1)), venv_and_pip(bench, wheel))
        for _ in range(1 + bench.slow_rounds)
    ]
    seconds, peaks, installs = zip(*rounds[1:], strict=True)  # the first round fills the caches
    ours, peer = statistics.median(seconds), statistics.median(installs)
    bench.row(
        f"prove {name}, warm; venv and pip install",
        f"{ours:.2f} s, {max(peaks):.0f} MB",
        f"{peer:.2f} s",
        f"{ours / peer:.1f}x the time",
        "4x, 400 MB",
        is_met=ours / peer <= 4 and max(peaks) < 400,
    )


_WITHOUT_NAMES = """
from wheelproof.checks import bounds, table
from wheelproof.cli import main
table.CHECKS = [row for row in table.CHECKS if row.name != "names"]
bounds.lost_names = lambda *_: []
main()
"""


def downloaded(bench: Bench, name: str) -> Path:
    flags = ["--no-deps", "--only-binary=:all:", "-d"]
    bench.run([sys.executable, "-m", "pip", "download", *flags, bench.fresh("dist"), name])
    [wheel] = (bench.folder / "dist").iterdir()
    return wheel


def naming(bench: Bench, name: str) -> None:
    """What the names check adds to a warm `prove`, which no flag turns off."""
    wheel = downloaded(bench, name)

    def ours() -> float:
        return bench.run([WHEELPROOF, "prove", wheel], exits=(0, 1))

    def without() -> float:
        return bench.run([sys.executable, "-c", _WITHOUT_NAMES, "prove", wheel], exits=(0, 1))

    ours()
    fewer = replace(bench, rounds=bench.slow_rounds)
    fewer.compare(f"prove {name}, warm; the same without the names check", ours, without, 1 / 1.2)
