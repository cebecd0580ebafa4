"""What a wheel runs without being imported: its .pth files and its script files."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

from wheelproof.artifacts.archive import Archive
from wheelproof.artifacts.grammar import text_of
from wheelproof.artifacts.paths import site_path
from wheelproof.artifacts.source import MAX_SOURCE_BYTES
from wheelproof.model.findings import Place

CUSTOMIZERS = ("sitecustomize", "usercustomize")  # the modules that Python imports as it starts

_SCRIPT = re.compile(r"[^/]+\.data/scripts/[^/]+")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_PYTHON = re.compile(r"(^|[/\s])(python|pypy)[\w.]*(\s|$)")
_LONGEST_SHEBANG = 512


@dataclass(frozen=True)
class PthLine:
    """One line of a .pth file: code to run at each start, or else a folder to add to sys.path."""

    place: Place
    text: str

    @property
    def is_code(self) -> bool:
        return self.text.startswith(("import ", "import\t"))

    @property
    def is_absolute(self) -> bool:
        return bool(_ABSOLUTE.match(self.text))


@dataclass(frozen=True)
class ScriptFile:
    """A Python program that the wheel installs as it is, rather than through an entry point."""

    member: str
    interpreter: str  # what follows the #!, if anything

    @property
    def name(self) -> str:
        return self.member.rpartition("/")[2]


def pth_lines(archive: Archive) -> Iterator[PthLine]:
    """The lines that Python acts on. It reads only the .pth files that are directly in site-packages."""
    for member in sorted(archive.members):
        path = site_path(member) or ""
        if not path.endswith(".pth") or "/" in path or path.startswith("."):
            continue
        lines = text_of(_head(archive, member, MAX_SOURCE_BYTES)).split("\n")
        for number, line in enumerate(lines, start=1):
            if line.strip() and not line.startswith("#"):
                yield PthLine(Place(path, number), line.rstrip())


def script_members(archive: Archive) -> list[str]:
    """The files that are installed as programs, in any language."""
    return sorted(filter(_SCRIPT.fullmatch, archive.members))


def python_scripts(archive: Archive) -> Iterator[ScriptFile]:
    for member in script_members(archive):
        first_line, _, _ = text_of(_head(archive, member, _LONGEST_SHEBANG)).partition("\n")
        if first_line.startswith("#!"):
            interpreter = first_line.removeprefix("#!").strip()
            if _PYTHON.search(interpreter):
                yield ScriptFile(member, interpreter)
        elif member.endswith((".py", ".pyw")):
            yield ScriptFile(member, interpreter="")


def _head(archive: Archive, member: str, size: int) -> bytes:
    with zipfile.ZipFile(archive.path) as opened, opened.open(member) as stream:
        return stream.read(size)
