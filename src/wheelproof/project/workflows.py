"""The GitHub workflows that `init` writes, fitted to a project."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

Kind = Literal["library", "workspace", "application"]
Builder = Literal["cibuildwheel", "maturin"]

WORKFLOWS_FOLDER = ".github/workflows"
_TEMPLATES = Path(__file__).parent / "templates"
_INCLUDE = re.compile(r"^ *# include (\S+)\n", re.MULTILINE)
_PLACEHOLDER = re.compile(r"__([A-Z][A-Z_]*)__")
_SPECIAL_IN_FILTERS = re.compile(r"[*?+\[!]")
_SOURCE_VARIABLE = "${{ vars.WHEELPROOF_SOURCE }}"


@dataclass(frozen=True, kw_only=True)
class WorkflowPlan:
    """What the workflows need to know about a project."""

    default_branch: str = "main"
    folder: str = "."
    """The project's folder within the repository, with forward slashes."""
    kind: Kind = "library"
    builder: Builder | None = None
    """What builds the project's native wheels, if it has any."""
    install_source: str = ""
    """What pip installs to get wheelproof. If it is empty, the workflows read a repository variable."""
    name: str = "wheelproof"
    """What the files' names start with. Each project of a repository needs its own."""


def workflow_files(plan: WorkflowPlan) -> dict[str, str]:
    """Each workflow's text by its file name. They belong in WORKFLOWS_FOLDER, at the repository's root."""
    templates = {f"{plan.name}.yml": "check.yml"}
    if plan.kind != "application":
        templates[f"{plan.name}-release.yml"] = _release_template(plan)
    templates[f"{plan.name}-refresh.yml"] = "refresh.yml"
    return {file: _filled(_assembled(template, plan), plan) for file, template in templates.items()}


def _release_template(plan: WorkflowPlan) -> str:
    # Both builders take one project, so a workspace is left to `prove`, which builds every member.
    if plan.builder is None or plan.kind == "workspace":
        return "release.yml"
    return "release-native.yml"


def _assembled(template: str, plan: WorkflowPlan) -> str:
    """A template's text, with each `# include FILE` line replaced by that file."""

    def included(line: re.Match[str]) -> str:
        return _assembled(line[1].format(builder=plan.builder), plan)

    return _INCLUDE.sub(included, (_TEMPLATES / template).read_text("utf-8"))


def _filled(text: str, plan: WorkflowPlan) -> str:
    """Replace each __PLACEHOLDER__ with a quoted value, so that a branch named `1.0` or `on` stays a string."""
    values = {
        "NAME": plan.name,
        "RELEASE_NAME": f"{plan.name}-release",
        "REFRESH_NAME": f"{plan.name}-refresh",
        "CHECK_FILE": f"{plan.name}.yml",
        "BRANCH_PATTERN": _SPECIAL_IN_FILTERS.sub(r"\\\g<0>", plan.default_branch),
        "FOLDER": plan.folder or ".",
        "WHEELHOUSE": str(PurePosixPath(plan.folder, "wheelhouse")),
        "SOURCE": plan.install_source or _SOURCE_VARIABLE,
    }
    return _PLACEHOLDER.sub(lambda placeholder: json.dumps(values[placeholder[1]], ensure_ascii=False), text)
