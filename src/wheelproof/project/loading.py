"""Loading the settings: flags first, then WHEELPROOF_* variables, then [tool.wheelproof] in pyproject.toml."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wheelproof.model.errors import UsageError
from wheelproof.project.settings import DECLARATIONS, Settings
from wheelproof.project.values import table
from wheelproof.system.files import absolute, read_toml, shown

PARSERS = {name.replace("_", "-"): declared.type.parse for name, declared in DECLARATIONS.items()}
_PREFIX = "WHEELPROOF_"
_SINGULARS = {"platform": "platforms", "extra": "extras"}  # so that a variable can be named after its flag
_CHOSEN = {
    "python": "chosen_pythons",
    "platforms": "chosen_platforms",
    "extras": "chosen_extras",
    "exclude": "chosen_exclude",
}
_PROJECT_MARKS = ("pyproject.toml", "wheel_test", "setup.py")


def load_settings(project: str | os.PathLike[str] | None, flags: Mapping[str, Any]) -> Settings:
    """The settings of a run. In `flags`, None or an empty list means that a flag or keyword was not given."""
    root = absolute(project) if project else _find_root(Path.cwd())
    if not root.is_dir():
        raise UsageError(f"the project folder {shown(root)} does not exist")
    stored = _stored(root)
    given = {name: value for name, value in flags.items() if value not in (None, (), [])}
    chosen = _parsed(_dashed(_variables()), Path.cwd(), "a WHEELPROOF_ variable")
    chosen |= _parsed(_dashed(given), Path.cwd(), "an option")
    for name, field in _CHOSEN.items():
        chosen[field] = tuple(dict.fromkeys(chosen.pop(name, ())))
    return Settings(root, **(stored | chosen))


def _stored(root: Path) -> dict[str, Any]:
    path = root / "pyproject.toml"
    tools = read_toml(path).get("tool") if path.is_file() else None
    if not isinstance(tools, dict):
        return {}
    return _parsed(tools.get("wheelproof", {}), root, f"{shown(path)}: [tool.wheelproof]")


def _parsed(values: Any, base: Path, origin: str) -> dict[str, Any]:
    try:
        return table(values, base, PARSERS)
    except ValueError as error:
        raise UsageError(f"{origin} is wrong: {error}") from None


def _dashed(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in values.items()}


def _variables() -> dict[str, Any]:
    """The settings in the environment. Other WHEELPROOF_ variables are left alone: scripts have their own."""
    found = {}
    for variable, value in os.environ.items():
        name = variable.removeprefix(_PREFIX).lower()
        name = _SINGULARS.get(name, name)
        if not variable.startswith(_PREFIX) or name not in DECLARATIONS or not value:
            continue
        try:
            found[name] = DECLARATIONS[name].type.from_variable(value)
        except ValueError as error:
            raise UsageError(f"{variable} is wrong: {error}") from None
    return found


def _find_root(start: Path) -> Path:
    """The nearest folder that looks like a project, without leaving the repository."""
    for folder in (start, *start.parents):
        if any((folder / name).exists() for name in _PROJECT_MARKS):
            return folder
        has_inputs = folder == start and any(folder.glob("requirements/*.in"))
        if has_inputs or (folder / ".git").exists():
            break
    return start
