"""`init`: add what a project lacks, adopt the inputs and locks that it has, and overwrite nothing."""

import importlib.metadata
import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from wheelproof.commands.session import Session, opened
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Python
from wheelproof.model.text import without_login
from wheelproof.project.layout import header_of, is_compiled
from wheelproof.project.settings import Settings
from wheelproof.report.collector import Collector
from wheelproof.system.files import decode_text, read_bytes, read_toml, relative, shown, write_text

_NEWEST_MINOR = 14
_WHEEL_IN = "# Tools and downstream projects that the tests in {folder}/ need. pytest is added for you.\n"
_SMOKE_TEST = '''\
"""These tests run against the installed wheel, never the checkout. Add what a user would try first."""

from importlib.metadata import distribution


def test_the_wheel_installs_files():
    assert [path for path in distribution({name}).files if ".dist-info" not in str(path)]
'''


def init(settings: Settings) -> Report:
    with opened("init", settings) as session:
        collector, layout, path = session.collector, session.layout, settings.root / "pyproject.toml"
        document = read_toml(path) if path.exists() else {}
        project = document["project"] if isinstance(document.get("project"), dict) else {}
        if isinstance(tools := document.get("tool", {}), dict) and "wheelproof" in tools:
            collector.record("init", "skipped", "it has settings already", shown(path))
        else:
            _append(path, _settings_text(session, str(project.get("requires-python", ""))))
            collector.record("init", "passed", "added [tool.wheelproof]", shown(path))
        folder = relative(layout.folder, settings.root)
        _create(collector, layout.inputs_folder / "wheel.in", _WHEEL_IN.format(folder=folder))
        layout.folder.mkdir(parents=True, exist_ok=True)
        if not layout.tests() and isinstance(project.get("name"), str):
            _create(collector, layout.folder / "test_smoke.py", _SMOKE_TEST.format(name=json.dumps(project["name"])))
        workflow, source = settings.root / ".github/workflows/wheelproof.yml", _own_source()
        template = (Path(__file__).parent / "templates/workflow.yml").read_text("utf-8")
        if _create(collector, workflow, template.replace('SOURCE: ""', f"SOURCE: {json.dumps(source)}")) and not source:
            collector.notes.append(
                f"set WHEELPROOF_SOURCE in {shown(workflow)} to where CI can install wheelproof from"
            )
        collector.notes.append("next, run `wheelproof run` and commit the locks that it writes")
    return session.collector.report()


def _create(collector: Collector, path: Path, text: str) -> bool:
    if path.exists() or path.is_symlink():
        collector.record("init", "skipped", "it exists already", shown(path))
        return False
    write_text(path, text)
    collector.record("init", "passed", "created", shown(path))
    return True


def _append(path: Path, table: str) -> None:
    before = read_bytes(path) if path.exists() else b""
    addition = ("\n" if before.endswith(b"\n") else "\n\n" if before else "") + table
    addition = addition.replace("\n", "\r\n") if b"\r\n" in before else addition
    try:
        tomllib.loads(decode_text(before + addition.encode()))
    except ValueError:
        raise UsageError(f"settings cannot be appended to {shown(path)}; add these by hand:\n{table}") from None
    write_text(path, addition, append=True)


def _settings_text(session: Session, requires_python: str) -> str:
    settings = session.settings
    adopted = list(_adopted(session))
    headers = session.project.headers()
    locked = [header.python for header in headers if header.python]
    locked += [python for *_, pythons in adopted for python in pythons]
    allowed = [Python(minor) for minor in range(OLDEST_MINOR, max(_NEWEST_MINOR, session.host.python.minor) + 1)]
    allowed = [python for python in allowed if requires_python and python.satisfies(requires_python)]
    # A target with no interpreter would make the very first run incomplete.
    present = [python for python in allowed if session.engines.interpreter(python)]
    pythons = sorted(set(settings.chosen_pythons or [*locked, *present] or allowed[:1] or [session.host.python.series]))
    platforms = sorted(set(settings.chosen_platforms or [p for header in headers for p in header.platforms]))
    lines = ["[tool.wheelproof]", f"python = {json.dumps(list(map(str, pythons)))}"]
    if absent := [str(python) for python in allowed if python not in pythons and not settings.chosen_pythons]:
        lines[1] += f"  # requires-python also allows {', '.join(absent)}"
        session.collector.notes.append(
            f"Python {', '.join(absent)} is not installed here, so it is not among the targets"
        )
    short = {tag: alias for alias, tag in ALIASES.items()}
    names = [short.get(str(platform), str(platform)) for platform in platforms or [session.host.platform.at_floor]]
    lines.append(f"platforms = {json.dumps(names)}" + ("" if platforms else '  # any of "linux", "macos", "windows"'))
    for name, source, output, _ in adopted:
        lines += [
            "",
            f"[tool.wheelproof.locks.{json.dumps(name)}]",
            f"inputs = [{json.dumps(relative(source, settings.root))}]",
        ]
        lines += [f"output = {json.dumps(relative(output, settings.root))}"] if output else []
    return "\n".join(lines) + "\n"


def _adopted(session: Session) -> Iterator[tuple[str, Path, Path | None, list[Python]]]:
    """Inputs that the defaults would miss, and locks that other tools keep beside an input, with their Pythons."""
    layout, root = session.layout, session.settings.root
    sources = {*root.glob("*requirements*.in"), *layout.inputs_folder.glob("*.in")}
    names = [source.stem for source in sources]
    for source in sorted(sources):
        name = source.stem if names.count(source.stem) == 1 or source.parent != root else f"root-{source.stem}"
        numbered = sorted(source.parent.glob(f"{source.stem}_lock_3_*.txt"))
        single = [
            path
            for path in (source.with_suffix(".txt"), source.with_name(f"{source.stem}_lock.txt"))
            if is_compiled(path)
        ]
        if numbered:
            pythons = [python for path in numbered if (python := header_of(path).python)]
            yield name, source, source.with_name(f"{source.stem}_lock_{{python}}.txt"), pythons
        elif single:
            yield name, source, single[0], []
        elif source.parent != layout.inputs_folder:
            yield name, source, None, []


def _own_source() -> str:
    """Where this copy came from, if CI can get it there too. A bare name could fetch a stranger's package."""
    try:
        own = importlib.metadata.distribution("wheelproof")
    except importlib.metadata.PackageNotFoundError:
        return ""
    origin = json.loads(own.read_text("direct_url.json") or "{}")
    if not re.match("https?:|ssh:", url := without_login(origin.get("url", ""))):
        return ""
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if (vcs := origin.get("vcs_info")) else url
