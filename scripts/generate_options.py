"""Write the typed `Options` and the flags from the declarations in project/settings.py.

Run it after a change to a setting. The flags are written out so that `--help` need not load the settings.
"""

from collections.abc import Iterator
from pathlib import Path

from wheelproof.project import values
from wheelproof.project.declaration import Flag, FlagGroup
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
FLAGS_HEAD = '''\
"""The flag of each setting, in groups. scripts/generate_options.py writes this file.

A flag is None unless it is given, so that it does not override the stored value. Its type serves completion and
--help. The value is checked where the settings are loaded.
"""

import click
'''
CLICK_TYPES = {
    values.PATH: "click.Path(file_okay=False, readable=False)",
    values.PATHS: "click.Path(readable=False)",
    values.ENGINE: "click.Choice([{}])".format(", ".join(f'"{engine}"' for engine in values.ENGINES)),
}


def generate() -> dict[Path, str]:
    return {PACKAGE / "commands/options.py": _options(), PACKAGE / "cli/flags.py": _flags()}


def _options() -> str:
    lines = [f"    {name}: {declared.type.annotation}\n" for name, declared in DECLARATIONS.items()]
    return OPTIONS_HEAD + "".join(lines)


def _flags() -> str:
    lines = [FLAGS_HEAD]
    for group in FlagGroup:
        lines.append(f"{group.name} = {{")
        for name, declared in DECLARATIONS.items():
            if declared.flag and declared.flag.group is group:
                lines.append(f'    "{name}": click.option(')
                lines += [f"        {argument}," for argument in _arguments(name, declared.type, declared.flag)]
                lines.append("    ),")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _arguments(name: str, kind: values.ValueType, flag: Flag) -> Iterator[str]:
    words = flag.usage.split()
    yield from (f'"{word}"' for word in words if word.startswith("-"))
    yield f'"{name}"'
    yield from (f'metavar="{word}"' for word in words if not word.startswith("-"))
    if kind is values.BOOLEAN:
        yield from ("is_flag=True", "default=None")
    if kind.is_list:
        yield "multiple=True"
    if kind in CLICK_TYPES:
        yield f"type={CLICK_TYPES[kind]}"
    yield f'help="{flag.help}"'


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text, encoding="utf-8", newline="")
