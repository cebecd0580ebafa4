"""The GitHub workflows that `init` writes, fitted to a project."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Kind = Literal["library", "workspace", "application"]
Builder = Literal["cibuildwheel", "maturin"]

WORKFLOWS_FOLDER = ".github/workflows"
_TEMPLATES = Path(__file__).parent / "templates"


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
    """What pip installs to get wheelproof. Empty if the user has to fill it in."""


def workflow_files(plan: WorkflowPlan) -> dict[str, str]:
    """Each workflow's text by its file name. They belong in WORKFLOWS_FOLDER, at the repository's root."""
    text = (_TEMPLATES / "workflow.yml").read_text("utf-8")
    text = text.replace('SOURCE: ""', f"SOURCE: {json.dumps(plan.install_source)}")
    text = text.replace("[main]", f"[{json.dumps(plan.default_branch)}]")
    return {"wheelproof.yml": text}
