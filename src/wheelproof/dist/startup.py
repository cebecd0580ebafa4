"""What a wheel runs without being imported: its .pth files and its script files."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass

from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import site_path
from wheelproof.model.findings import Place

# A syntax tree takes about a hundred times its source's size. Larger files are imported but not parsed.
MAX_SOURCE_BYTES = 2**20
CUSTOMIZERS = ("sitecustomize", "usercustomize")  # the modules that Python imports as it starts
_SCRIPT = re.compile(r"[^/]+\.data/scripts/[^/]+")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_PYTHON = re.compile(r"(^|[/\s])(python|pypy)[\w.]*(\s|$)")
_SEPARATORS = re.compile(r"[\s;,]+")
_QUOTED_ABSOLUTE_PATH = re.compile(r"""['"](/[^/'"\s]|[A-Za-z]:[/\\])""")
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
        lines = source_text(_head(archive, member, MAX_SOURCE_BYTES)).split("\n")
        for number, line in enumerate(lines, start=1):
            if line.strip() and not line.startswith("#"):
                yield PthLine(Place(path, number), line.rstrip())


def script_members(archive: Archive) -> list[str]:
    """The files that are installed as programs, in any language."""
    return sorted(filter(_SCRIPT.fullmatch, archive.members))


def python_scripts(archive: Archive) -> Iterator[ScriptFile]:
    for member in script_members(archive):
        first_line, _, _ = source_text(_head(archive, member, _LONGEST_SHEBANG)).partition("\n")
        if first_line.startswith("#!"):
            interpreter = first_line.removeprefix("#!").strip()
            if _PYTHON.search(interpreter):
                yield ScriptFile(member, interpreter)
        elif member.endswith((".py", ".pyw")):
            yield ScriptFile(member, interpreter="")


def _head(archive: Archive, member: str, size: int) -> bytes:
    with zipfile.ZipFile(archive.path) as opened, opened.open(member) as stream:
        return stream.read(size)


def source_text(data: bytes) -> str:
    """Decode source loosely. Only ASCII is looked for in it, and the parser has already checked the encoding."""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def editable_lines(archive: Archive) -> list[PthLine]:
    """The .pth lines that lead to code on the machine that built the wheel."""
    return [line for line in pth_lines(archive) if line.is_absolute or _loads_editable_finder(archive, line)]


def _loads_editable_finder(archive: Archive, line: PthLine) -> bool:
    """Build backends write a top-level module that maps the project's names to absolute paths."""
    if not line.is_code:
        return False
    imported = _SEPARATORS.split(line.text)[1]
    member = archive.member_at(f"{imported}.py")
    if not member:
        return False
    source = source_text(archive.read(member))
    is_finder = "editable" in imported or "editables.redirector" in source
    return is_finder and bool(_QUOTED_ABSOLUTE_PATH.search(source))
