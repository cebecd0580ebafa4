"""The GitHub workflows that `init` writes, fitted to a project."""

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from wheelproof.model.targets import Platform
from wheelproof.project.matrix import builder_for

NativeBuilder = Literal["cibuildwheel", "maturin"]

WORKFLOWS_FOLDER = ".github/workflows"
_TEMPLATES = Path(__file__).parent / "templates"
_INCLUDE = re.compile(r"^ *# include (\S+)\n", re.MULTILINE)
_IF_ANY = re.compile(r"^ *# if there are (?:(\w+) )?packages, include (\S+)\n", re.MULTILINE)
_FOR_EACH = re.compile(r"^ *# for each (?:(\w+) )?package, include (\S+)\n", re.MULTILINE)
_RUST_MACHINES = {
    "AMD64": "x86_64", "ARM64": "aarch64", "arm64": "aarch64", "x86": "i686", "armv7l": "armv7",
    "ppc64le": "powerpc64le", "riscv64": "riscv64gc",
}  # fmt: skip
_RUST_SYSTEMS = {
    "manylinux": "unknown-linux-gnu", "musllinux": "unknown-linux-musl", "macosx": "apple-darwin",
    "win": "pc-windows-msvc",
}  # fmt: skip
_PLACEHOLDER = re.compile(r"__([A-Z][A-Z_]*)__")
_SPECIAL_IN_FILTERS = re.compile(r"[*?+\[!]")
_SOURCE_VARIABLE = "${{ vars.WHEELPROOF_SOURCE }}"

_EXPRESSION = "${{"
_WORKING_FOLDER = "    working-directory: __FOLDER__\n"


@dataclass(frozen=True)
class Package:
    """A project that the release builds."""

    folder: str
    """Its folder within the plan's, with forward slashes."""
    builder: NativeBuilder | None = None
    """What builds its native wheels, if it has any."""


@dataclass(frozen=True, kw_only=True)
class WorkflowPlan:
    """What the workflows need to know about a project."""

    default_branch: str = "main"
    folder: str = "."
    """The project's folder within the repository, with forward slashes."""
    packages: tuple[Package, ...] = (Package("."),)
    """What a release builds: the project, the members of its workspace, or for an application nothing."""
    platforms: tuple[Platform, ...] = (Platform.parse("linux"),)
    """Those that native wheels are built for."""

    install_source: str = ""
    """What pip installs to get wheelproof. If it is empty, the workflows read a repository variable."""
    name: str = "wheelproof"
    """What the files' names start with. Each project of a repository needs its own."""


def workflow_files(plan: WorkflowPlan) -> dict[str, str]:
    """Each workflow's text by its file name. They belong in WORKFLOWS_FOLDER, at the repository's root."""
    templates = {f"{plan.name}.yml": "check.yml"}
    if plan.packages:
        templates[f"{plan.name}-release.yml"] = _release_template(plan)
    templates[f"{plan.name}-refresh.yml"] = "refresh.yml"
    return {file: _rendered(template, plan) for file, template in templates.items()}


def _release_template(plan: WorkflowPlan) -> str:
    if any(package.builder for package in plan.packages):
        return "release-native.yml"
    return "release.yml"


def _rendered(template: str, plan: WorkflowPlan) -> str:
    """A workflow's text. Each `# for each package, include FILE` line becomes that file, once for each."""
    values = _plan_values(plan)

    def packages_for(line: re.Match[str]) -> list[Package]:
        return [package for package in plan.packages if line[1] in (None, package.builder)]

    def repeated(line: re.Match[str]) -> str:
        return "".join(_package_steps(line[2], plan, package) for package in packages_for(line))

    text = _IF_ANY.sub(lambda line: _assembled(line[2]) if packages_for(line) else "", _assembled(template))
    if _EXPRESSION in plan.folder:  # its spelling is then an expression, which only a job's own defaults may have
        text = text.replace(_WORKING_FOLDER, "")
        text = re.sub(r"(?m)^    runs-on: .*\n", rf"\g<0>    defaults:\n      run:\n    {_WORKING_FOLDER}", text)
    return _FOR_EACH.sub(repeated, _filled(text, values))


def _package_steps(name: str, plan: WorkflowPlan, package: Package) -> str:
    """The builders take one project at a time, and all of them write to one wheelhouse."""
    source = "sdist" if package.builder else "pure"
    folder = PurePosixPath(posixpath.normpath(posixpath.join(plan.folder, package.folder)))
    to_repository = [".."] * len(folder.parts)
    wheelhouse = PurePosixPath(*to_repository, plan.folder, "wheelhouse")
    if package.folder == ".":
        wheelhouse = PurePosixPath("wheelhouse")
    values = {
        **_plan_values(plan),
        "PACKAGE": package.folder,
        "PACKAGE_FOLDER": str(folder),
        "MATURIN_ARGUMENTS": f"--release --find-interpreter --out {wheelhouse}",
    }
    return _filled(_assembled(name.format(source=source)), values)


def _assembled(template: str) -> str:
    """A template's text, with each `# include FILE` line replaced by that file."""
    text = (_TEMPLATES / template).read_text("utf-8")
    return _INCLUDE.sub(lambda line: _assembled(line[1]), text)


def _maturin_build(platform: Platform) -> dict[str, str]:
    suffix = "eabihf" if platform.machine == "armv7l" else ""
    return {
        "os": builder_for(platform),
        "target": f"{_RUST_MACHINES.get(platform.machine, platform.machine)}-{_RUST_SYSTEMS[platform.family]}{suffix}",
        "manylinux": "musllinux_{}_{}".format(*platform.version) if platform.family == "musllinux" else "auto",
        "architecture": "x86" if platform.machine == "x86" else "",  # of the runner's Python, if not its own
    }


def _plan_values(plan: WorkflowPlan) -> dict[str, object]:
    builds = {each["target"]: each for each in map(_maturin_build, reversed(plan.platforms))}
    return {
        "CHECK_JOBS": ["targets", "run", *["prove"] * bool(plan.packages)],
        "BUILD_JOBS": ["sdist", *sorted({package.builder for package in plan.packages if package.builder})],
        "RUNNERS": sorted(set(map(builder_for, plan.platforms))),
        "MATURIN_BUILDS": [builds[target] for target in sorted(builds)],
        "NAME": plan.name,
        "RELEASE_NAME": f"{plan.name}-release",
        "REFRESH_NAME": f"{plan.name}-refresh",
        "BRANCH_PATTERN": _SPECIAL_IN_FILTERS.sub(r"\\\g<0>", plan.default_branch).replace(_EXPRESSION, "*{{"),
        "FOLDER": plan.folder or ".",
        "WHEELHOUSE": str(PurePosixPath(plan.folder, "wheelhouse")),
        "SOURCE": plan.install_source or _SOURCE_VARIABLE,
    }


def _filled(text: str, values: Mapping[str, object]) -> str:
    """Replace each __PLACEHOLDER__ with its value as text: not a number, as `1.0` would be, and not an expression."""

    def quoted(placeholder: re.Match[str]) -> str:
        value = values[placeholder[1]]
        if isinstance(value, list) and isinstance(value[0], dict):  # a matrix's entries
            return "".join(f"\n          - {json.dumps(entry)}" for entry in value)
        if isinstance(value, str) and value != _SOURCE_VARIABLE:
            value = value.replace(_EXPRESSION, "${{ '$' }}{{")
        return json.dumps(value, ensure_ascii=False)

    return _PLACEHOLDER.sub(quoted, text).replace(": \n", ":\n")
