"""Write the typed `Options` from the declarations in project/settings.py.

Run it after a change to a setting.
"""

from pathlib import Path

from wheelproof.project.settings import DECLARATIONS

PACKAGE = Path(__file__).parents[1] / "src/wheelproof"
OPTIONS_HEAD = '''\
"""The settings as typed keyword arguments. scripts/generate_options.py writes this file."""

from collections.abc import Sequence
from datetime import date
from typing import Literal, TypedDict

from wheelproof.commands.arguments import Paths, StrPath, Words


class Options(TypedDict, total=False):
    """Each overrides the setting of the same name, as a flag does."""

'''


def generate() -> dict[Path, str]:
    return {PACKAGE / "commands/options.py": _options()}


def _options() -> str:
    lines = [f"    {name}: {declared.type.annotation}\n" for name, declared in DECLARATIONS.items()]
    return OPTIONS_HEAD + "".join(lines)


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text, encoding="utf-8", newline="")
