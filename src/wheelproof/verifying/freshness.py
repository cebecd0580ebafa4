"""Whether uv, Poetry or PDM would take its own lock for the project as it is now."""

import contextlib
import glob
import hashlib
import importlib.metadata
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.engines.engine import require_finished
from wheelproof.engines.uv import Uv
from wheelproof.formats.locks.toml_fields import table_at
from wheelproof.formats.project import read_project
from wheelproof.formats.tool_sources import DEFAULT_INDEX
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Lock
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pythons import OLDEST_MINOR, Python
from wheelproof.model.targets import Target
from wheelproof.project.build_system import project_field
from wheelproof.project.building import Builder
from wheelproof.project.config_files import Document, lines_at, pyproject_of, text_at, text_of, toml_of
from wheelproof.project.workspace import find_workspace
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import read_toml, relative, shown
from wheelproof.system.interpreters import Interpreter, find_uv
from wheelproof.system.process import Finished
from wheelproof.verifying.tool_fixes import in_tool_terms
from wheelproof.verifying.tool_project import unmet_requirements

_DEADLINE = 120
# The runner drops uv's variables. A lock records what these choose.
_UV_VARIABLES = re.compile(
    "UV_(DEFAULT_INDEX|(EXTRA_)?INDEX(_URL)?|FIND_LINKS|EXCLUDE_NEWER|RESOLUTION|PRERELEASE|FORK_STRATEGY|NO_SOURCES"
    "|CONFIG_FILE|NO_CONFIG)"
)
# uv runs a project's own backend even under --no-build. It queries an interpreter with -I, and builds without.
_NO_BUILDS = "import os, sys; sys.flags.isolated or os._exit(1)\n"
_UV_REASON = re.compile(r"(?:Resolving despite|Ignoring) existing lockfile(?: due to|:) (.+)")


def check_against_project(
    builder: Callable[[], Builder], lock: Lock, path: Path, targets: Sequence[Target]
) -> list[Finding]:
    """Compare a lock with its pyproject.toml or its script. A copy under another name may be of any project."""
    pyproject = path.with_name("pyproject.toml")
    script = path.with_suffix("")
    if lock.is_uv and script.suffix == ".py" and script.is_file():
        return in_tool_terms(_ask_uv(builder(), lock, path.parent, ["--script", script.name]), lock)
    if path.name not in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml") or not pyproject.is_file():
        return []
    if lock.is_uv:
        verdict = _ask_uv(builder(), lock, path.parent, [])
        if not verdict:
            return []
    else:
        verdict = _compare_hashes(lock, path)
    # These say more than the verdict does, and they hold even where the tool could not be asked.
    unmet = list(unmet_requirements(lock, pyproject, targets)) if lock.tool else []
    return in_tool_terms(unmet or verdict, lock)


def _ask_uv(builder: Builder, lock: Lock, folder: Path, arguments: list[str]) -> list[Finding]:
    """Run `uv lock --check` with no network, in an environment where no build can start."""
    place = Place(lock.path)
    workspace = None if arguments else find_workspace(folder)
    folders = {member.folder for member in workspace.members} if workspace else {folder}
    if not arguments and not workspace and "project" not in pyproject_of(folder):
        return []  # the lock of some other project
    ranges = [lock.requires_python] if arguments else [project_field(each, "requires-python") for each in folders]
    minors = range(OLDEST_MINOR, builder.project.host.python.minor + 8)
    pythons = [builder.project.host.python.series, *map(Python, minors)]
    interpreter = next(builder.interpreters(pythons, ",".join(filter(None, ranges))), None)
    obstacle = "no Python that the project allows is installed"
    if interpreter:
        finished = _run_uv(builder, lock, folder, interpreter, arguments)
        if not finished.status:
            return []
        folders |= {member.path for member in lock.members if member.path}
        obstacle = _obstacle(folder, set() if arguments else folders)
        if not obstacle:
            found = _UV_REASON.search(finished.stderr)
            reason = one_line(found[1]) if found else one_line(finished.stderr.rpartition("error: ")[2].split("\n")[0])
            return [Rule.STALE.at(place, f"`uv lock --check` would refuse {lock.path}: {reason}")]
    message = f"uv could not be asked whether {lock.path} is current: {obstacle}"
    return [Rule.UNVERIFIED.at(place, message, "run `uv lock --check` too")]


def _run_uv(builder: Builder, lock: Lock, folder: Path, interpreter: Interpreter, arguments: list[str]) -> Finished:
    venv = builder.runner.folder("venv")
    python = Uv(builder.runner, builder.project.host).create_environment(venv, interpreter.executable)
    [site] = venv.glob("[Ll]ib/**/site-packages")
    (site / "no_builds.pth").write_text(_NO_BUILDS, encoding="ascii")
    env = {name: value for name, value in os.environ.items() if _UV_VARIABLES.fullmatch(name)}
    # uv does not read pip's settings, so whoever made the lock from pip's index gave uv that index in another way.
    configured = builder.indexes.choice.source_of(DEFAULT_INDEX, []).url
    is_locked = any(
        isinstance(pin.origin, IndexOrigin) and pin.origin.url in (configured, f"{configured}/") for pin in lock.pins
    )
    if is_locked and not any(option.name == "--index-url" for option in builder.project.sources().indexes):
        env.setdefault("UV_DEFAULT_INDEX", configured)
    command = [find_uv(), "lock", "--check", "--offline", "--no-cache", "--no-build-isolation", "--verbose"]
    finished = builder.runner.run(
        [*command, "--python", python, *arguments], timeout=_DEADLINE, env=env, cwd=folder, confidential=True
    )
    require_finished("uv", finished)
    return finished


def _obstacle(root: Path, folders: set[Path]) -> str:
    """Why a failure of our own uv, which may not build, says nothing about the lock. Empty if it does."""
    for folder in sorted(folders):
        is_project = (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file()
        if is_project and not read_project(folder / "pyproject.toml"):
            return f"only a build can tell what {shown(folder / 'pyproject.toml')} needs"
    required = toml_of(root / "uv.toml") or table_at(pyproject_of(root), "tool", "uv")
    with contextlib.suppress(InvalidSpecifier):
        versions = SpecifierSet(re.sub(r"^(?=\d)", "==", text_at(required, "required-version")))
        if importlib.metadata.version("uv") not in versions:
            return f"the project requires uv {versions}"
    return ""


def _compare_hashes(lock: Lock, path: Path) -> list[Finding]:
    """Poetry and PDM record a hash of the parts of pyproject.toml that they lock from."""
    document = read_toml(path)
    pyproject = pyproject_of(path.parent)
    recorded = table_at(document, "tool", "pdm") or table_at(document, "metadata")
    if lock.tool and lock.tool.name == "Poetry":
        tool, relock = lock.tool.name, lock.tool.relock
        accepted = [_poetry_hash(pyproject)]
        if re.match(r".*Poetry (1\.|2\.[012]\.)", text_of(path)):  # which did not count the standard groups yet
            accepted.append(_poetry_hash({**pyproject, "dependency-groups": {}}))
        is_fresh = recorded.get("content-hash") in accepted
    elif "lock_inputs" in recorded or not (lock.tool or "hashes" in recorded):
        return []  # PDM then goes by the requirements themselves, and other tools' pylock.toml has no such hash
    else:
        tool, relock = "PDM", "pdm lock --update-reuse"
        stated = text_at(recorded, "content_hash").removeprefix("sha256:") or table_at(recorded, "hashes").get("sha256")
        is_fresh = stated == _pdm_workspace_hash(path.parent)
    if is_fresh:
        return []
    message = f"pyproject.toml has changed since {lock.path} was made, so {tool} takes it for outdated"
    return [Rule.STALE.at(Place(lock.path), message, f"run `{relock}` and commit the result")]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


def _poetry_hash(pyproject: Document) -> str:
    project = table_at(pyproject, "project")
    poetry = table_at(pyproject, "tool", "poetry")
    standard = {
        "project": {
            key: project[key] for key in ("requires-python", "dependencies", "optional-dependencies") if key in project
        },
        "dependency-groups": pyproject.get("dependency-groups"),
    }
    first_keys = ("dependencies", "source", "extras", "dev-dependencies")
    own = {key: poetry[key] for key in (*first_keys, "group") if key in poetry}
    if not any(standard.values()):
        return _digest(dict.fromkeys(first_keys) | own)
    return _digest({key: value for key, value in standard.items() if value} | {"tool": {"poetry": own}})


def _pdm_hash(pyproject: Document) -> str:
    project = table_at(pyproject, "project")
    pdm = table_at(pyproject, "tool", "pdm")
    groups: dict[str, list[Any]] = {}
    for table in (table_at(pyproject, "dependency-groups"), table_at(pdm, "dev-dependencies")):
        for name, items in table.items():
            groups.setdefault(canonicalize_name(name), []).extend(items if isinstance(items, list) else [items])
    empty = {"dependencies": [], "optional-dependencies": {}, "requires-python": ""}
    content = {key: project.get(key, default) for key, default in empty.items()}
    return _digest(
        content
        | {"dev-dependencies": groups, "sources": pdm.get("source", []), "resolution": pdm.get("resolution", {})}
    )


def _pdm_workspace_hash(root: Path) -> str:
    pyproject = pyproject_of(root)
    patterns = lines_at(table_at(pyproject, "tool", "pdm", "workspace"), "members")
    if not patterns:
        return _pdm_hash(pyproject)
    folders = {relative(root / found, root) for pattern in patterns for found in glob.glob(pattern, root_dir=root)}
    parts = [_pdm_hash(pyproject)]
    for name in sorted(name for name in folders if (root / name / "pyproject.toml").is_file()):
        parts += [name, _pdm_hash(pyproject_of(root / name))]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()
