"""The locks of uv, Poetry and PDM: whether the tool would take one for the project as it is."""

import contextlib
import glob
import hashlib
import importlib.metadata
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.formats.locks.graph import MAIN, requires_of
from wheelproof.formats.locks.poetry import read_poetry_project
from wheelproof.formats.pyproject import group_names, group_requirements, read_project
from wheelproof.formats.sources import DEFAULT_INDEX
from wheelproof.formats.toml import Table, table_at
from wheelproof.locks.closure import local_requirements
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding, Fix, Place
from wheelproof.model.locks import LocalPackage, Lock, LockTool
from wheelproof.model.origins import IndexOrigin
from wheelproof.model.pins import Pin, Requirement, Via
from wheelproof.model.targets import OLDEST_MINOR, Python, Target
from wheelproof.model.text import some
from wheelproof.project.config_files import Document, lines_at, pyproject_of, text_at, text_of, toml_of
from wheelproof.project.context import Context
from wheelproof.project.identity import project_field
from wheelproof.project.workspace import find_workspace
from wheelproof.resolver.protocol import require_finished
from wheelproof.resolver.uv import Uv
from wheelproof.system.files import read_toml, relative, shown
from wheelproof.system.interpreters import Interpreter, find_uv
from wheelproof.system.process import Finished
from wheelproof.system.secrets import one_line

_FIXES = {
    Rule.HASH_MISSING.code: "lock it from an index that publishes hashes: `{upgrade}`",
    Rule.HASH_UNKNOWN.code: "find out where the hash came from; `{upgrade}` accepts what the index has now",
    Rule.HASH_INCOMPLETE.code: "run `{upgrade}` to lock the files that the index has now",
    Rule.NOT_FOUND.code: "check the index settings, or replace the pin with `{upgrade}`",
    Rule.YANKED.code: "run `{upgrade}`; if pyproject.toml demands this version, change it there",
    Rule.PYTHON_EXCLUDED.code: "correct the project's range of Pythons or the requirement, then run `{relock}`",
    Rule.NO_INSTALLABLE_FILE.code: (
        "try another release with `{upgrade}`, or keep the package off this target with a marker and run `{relock}`"
    ),
    Rule.DEPENDENCY_MISSING.code: "run `{relock}`; if it is still left out, add it to the project's dependencies",
    Rule.SDIST_ONLY.code: "look for a release that has a wheel for the target with `{upgrade}`, or accept the build",
    Rule.UNUSED_PIN.code: "run `{relock}` to drop it",
    Rule.TOO_NEW.code: "wait, or require an earlier release and run `{relock}`",
}
_OTHER_TARGET = "check a target that the lock is for, or widen its range in pyproject.toml and run `{relock}`"
_UNBUILT = "look for a release that has a wheel or static metadata with `{upgrade}`"


def in_tool_terms(findings: Iterable[Finding], lock: Lock) -> list[Finding]:
    """Name the tool's commands in each fix, and the groups that alone need a package which will not install."""
    if not lock.tool:
        return list(findings)
    pins: dict[Place | None, Pin] = {}
    for choice in reversed(lock.choices):  # so that the default choice has the last word
        pins.update({pin.place: pin for pin in choice.pins})
    worded = []
    for finding in findings:
        pin = pins.get(Place(finding.file or "", finding.line))
        message = finding.message
        if pin and finding.code == Rule.NO_INSTALLABLE_FILE.code:
            message += _who_needs(pin)
        worded.append(replace(finding, message=message).with_fix(_fix(finding, lock.tool)))
    return worded


def _who_needs(pin: Pin) -> str:
    if not pin.groups:
        return ""
    return f"; it is needed only for {some(sorted(map(_describe_group, pin.groups)))}"


def _describe_group(group: str) -> str:
    if group.startswith("["):
        return f"the extra {group.strip('[]')}"
    return f"the group {group}"


def _fix(finding: Finding, tool: LockTool) -> Fix:
    """The finding's fix, with the tool's command in the place of ours."""
    fix = finding.fix or Fix("")
    if finding.code in (Rule.PYTHON_EXCLUDED.code, Rule.NO_INSTALLABLE_FILE.code) and not finding.package:
        template = _OTHER_TARGET
    elif fix == Rule.UNVERIFIED.fix:
        template = _UNBUILT
    elif fix == Rule.LOCK_INVALID.fix:
        template = "restore the file, or write it again with `{relock}`"
    else:
        template = _FIXES.get(finding.code, "")
    upgrade = tool.upgrade.replace("NAME", finding.package or "NAME")
    if template:
        return Fix(template.format(upgrade=upgrade, relock=tool.relock))
    if fix.relocks:
        return Fix(fix.text, tuple((upgrade if "-P" in fix.command else tool.relock).split()))
    return fix


_MINORS = range(OLDEST_MINOR, 30)


def unmet_requirements(lock: Lock, pyproject: Path, targets: Sequence[Target]) -> Iterator[Finding]:
    """What the project asks for and the lock lacks."""
    project = read_project(pyproject)
    declarations = _declarations(project, lock, pyproject)
    grouped = _group_requirements(pyproject, lock)
    pins = _pins_by_name(lock)
    for target in targets:
        asked = [requirement for requirement in grouped if target.matches(requirement.marker)]
        for declared in declarations:
            asked += _project_requirements(declared, lock, target)
        for finding in _unmet(asked, lock, pins, target):
            yield finding.on(target)
    if project and lock.is_uv:
        yield from _other_range(project, lock)


def _declarations(project: LocalPackage | None, lock: Lock, pyproject: Path) -> list[LocalPackage]:
    """The project as it is now. For Poetry and PDM that is a member, which was read with the tool's own table."""
    if lock.is_uv:
        return list(filter(None, [project]))
    place = Place(shown(pyproject))
    own = [member for member in lock.members if member.place == place]
    if not project:
        return own or [_unnamed_application(pyproject)]
    return [replace(member, lines=project.lines) for member in own] or [project]


def _unnamed_application(pyproject: Path) -> LocalPackage:
    """What Poetry's table asks for. With `package-mode = false` it needs no name, and then the lock has no member."""
    declared = read_poetry_project(Table(read_toml(pyproject))).groups.get(MAIN, ())
    place = Place(shown(pyproject))
    return LocalPackage("the application", version=None, requires=requires_of(declared), place=place)


def _pins_by_name(lock: Lock) -> dict[str, list[Pin]]:
    found: dict[str, list[Pin]] = {}
    for choice in lock.choices:
        for pin in choice.pins:
            found.setdefault(pin.name, []).append(pin)
    return found


def _is_locked(group: str, lock: Lock) -> bool:
    """uv locks every group. The others may leave one out, so only those that the lock names count."""
    if lock.is_uv:
        return True
    named = set(lock.groups)
    for pin in lock.pins:
        named |= pin.groups
    return canonicalize_name(group) in named or f"[{group}]" in named


def _project_requirements(project: LocalPackage, lock: Lock, target: Target) -> list[Requirement]:
    asked = local_requirements(project, target)
    for extra in sorted(project.extras):
        if _is_locked(extra, lock):
            asked += local_requirements(project, target, extra)
    return asked


def _group_requirements(pyproject: Path, lock: Lock) -> list[Requirement]:
    document = read_toml(pyproject)
    if table_at(document, "tool", "uv", "dependency-groups"):
        return []  # uv keeps groups to some Pythons, which their requirements alone do not show
    asked: list[Requirement] = []
    for group in sorted(group_names(document)):
        if _is_locked(group, lock):
            asked += _named_requirements(pyproject, group)
    return asked


def _named_requirements(pyproject: Path, group: str) -> list[Requirement]:
    """A group's requirements, without those such as `-e ./lib`, of which only a build would tell the name."""
    via = Via(f"the group {group}")
    try:
        requirements = group_requirements(pyproject, group, via, with_tools=True)
    except UsageError:  # a tool's own table may have a line that only the tool reads
        standard = table_at(read_toml(pyproject), "dependency-groups")
        if canonicalize_name(group) not in map(canonicalize_name, standard):
            return []
        requirements = group_requirements(pyproject, group, via)
    return [requirement for requirement in requirements if requirement.name]


def _unmet(asked: Iterable[Requirement], lock: Lock, pins: dict[str, list[Pin]], target: Target) -> Iterator[Finding]:
    members = {member.name: member for member in lock.members}
    for stated in asked:
        overrides = lock.overrides
        if stated.via and (asker := members.get(stated.via.name)):
            overrides = overrides.within(asker.name, asker.version)
        for requirement in overrides.apply(stated, target):
            if requirement.name in members:
                continue
            if reason := _why_unmet(requirement, pins.get(requirement.name, []), lock, target):
                message = f"{requirement.via} needs {requirement}, but {lock.path} {reason}"
                yield Rule.STALE.at(requirement.place, message, package=requirement.name)


def _why_unmet(requirement: Requirement, pins: list[Pin], lock: Lock, target: Target) -> str | None:
    if not pins:
        return "does not have it"
    active = [pin for pin in pins if target.matches(pin.marker)]
    if not active and lock.is_uv:
        return "has it only for other targets"
    # The tool's own table may narrow a requirement's marker, or take the package from elsewhere at any version.
    if not active or not all(isinstance(pin.origin, IndexOrigin) for pin in active):
        return None
    if any(requirement.allows(pin.version) for pin in active):
        return None
    return f"pins {some(sorted(set(map(str, active))))}"


def _other_range(project: LocalPackage, lock: Lock) -> Iterator[Finding]:
    """A workspace's range is what all of its members share, so only a lone project's can be compared."""
    if len(lock.members) > 1 or not project.requires_python:
        return
    for minor in _MINORS:
        python = Python(minor)
        if python.satisfies(project.requires_python) != python.satisfies(lock.requires_python):
            message = (
                f"{project.name} requires Python {project.requires_python}, "
                f"but {lock.path} was made for {lock.requires_python}"
            )
            yield Rule.STALE.at(project.place, message)
            return


_DEADLINE = 120
# The runner drops uv's variables. A lock records what these choose.
_UV_VARIABLES = re.compile(
    "UV_(DEFAULT_INDEX|(EXTRA_)?INDEX(_URL)?|FIND_LINKS|EXCLUDE_NEWER|RESOLUTION|PRERELEASE|FORK_STRATEGY|NO_SOURCES"
    "|CONFIG_FILE|NO_CONFIG)"
)
# uv runs a project's own backend even under --no-build. It queries an interpreter with -I, and builds without.
_NO_BUILDS = "import os, sys; sys.flags.isolated or os._exit(1)\n"
_UV_REASON = re.compile(r"(?:Resolving despite|Ignoring) existing lockfile(?: due to|:) (.+)")


def check_against_project(context: Context, lock: Lock, path: Path, targets: Sequence[Target]) -> list[Finding]:
    """Compare a lock with its pyproject.toml or its script. A copy under another name may be of any project."""
    pyproject = path.with_name("pyproject.toml")
    script = path.with_suffix("")
    if lock.is_uv and script.suffix == ".py" and script.is_file():
        return in_tool_terms(_ask_uv(context, lock, path.parent, ["--script", script.name]), lock)
    if path.name not in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml") or not pyproject.is_file():
        return []
    if lock.is_uv:
        verdict = _ask_uv(context, lock, path.parent, [])
        if not verdict:
            return []
    else:
        verdict = _compare_hashes(lock, path)
    # These say more than the verdict does, and they hold even where the tool could not be asked.
    unmet = list(unmet_requirements(lock, pyproject, targets)) if lock.tool else []
    return in_tool_terms(unmet or verdict, lock)


def _ask_uv(context: Context, lock: Lock, folder: Path, arguments: list[str]) -> list[Finding]:
    """Run `uv lock --check` with no network, in an environment where no build can start."""
    place = Place(lock.path)
    workspace = None if arguments else find_workspace(folder)
    folders = {member.folder for member in workspace.members} if workspace else {folder}
    if not arguments and not workspace and "project" not in pyproject_of(folder):
        return []  # the lock of some other project
    ranges = [lock.requires_python] if arguments else [project_field(each, "requires-python") for each in folders]
    minors = range(OLDEST_MINOR, context.host.python.minor + 8)
    pythons = [context.host.python.series, *map(Python, minors)]
    interpreter = next(context.interpreters(pythons, ",".join(filter(None, ranges))), None)
    obstacle = "no Python that the project allows is installed"
    if interpreter:
        finished = _run_uv(context, lock, folder, interpreter, arguments)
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


def _run_uv(context: Context, lock: Lock, folder: Path, interpreter: Interpreter, arguments: list[str]) -> Finished:
    venv = context.runner.folder("venv")
    python = Uv(context.runner, context.host).create_environment(venv, interpreter.executable)
    [site] = venv.glob("[Ll]ib/**/site-packages")
    (site / "no_builds.pth").write_text(_NO_BUILDS, encoding="ascii")
    env = {name: value for name, value in os.environ.items() if _UV_VARIABLES.fullmatch(name)}
    # uv does not read pip's settings, so whoever made the lock from pip's index gave uv that index in another way.
    configured = context.indexes.choice.source_of(DEFAULT_INDEX, []).url
    is_locked = any(
        isinstance(pin.origin, IndexOrigin) and pin.origin.url in (configured, f"{configured}/") for pin in lock.pins
    )
    if is_locked and not any(option.name == "--index-url" for option in context.project.sources().indexes):
        env.setdefault("UV_DEFAULT_INDEX", configured)
    command = [find_uv(), "lock", "--check", "--offline", "--no-cache", "--no-build-isolation", "--verbose"]
    finished = context.runner.run(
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
