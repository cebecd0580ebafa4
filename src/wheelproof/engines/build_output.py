"""Reading what a failed build printed."""

import os
import re
from pathlib import Path

from wheelproof.system.excerpts import last_lines

_CAUSE_LINES = 6
_MOST_QUOTED_FILES = 2
_FRONTEND_NOISE = re.compile(
    r"(?m)^[\s\u00d7\u2500-\u25ff]*(error: |cause: |Caused by: )?"
    r"(hint: |Failed to build `|The build backend returned an error|Call to `|ERROR Backend subprocess|[~^]+$).*"
)
# How Python, compilers and backends name a file that is not there.
_ABSENT_FILE = re.compile(
    r"""No\ such\ file\ or\ directory:\ ['"](?P<python>[^'"\n]+)['"]
    | (?P<compiler>[^\s:'"`]+):\ No\ such\ file\ or\ directory
    | Cannot\ open\ (?:include|source)\ file:\ '(?P<msvc>[^'\n]+)'
    | ['"`](?P<quoted>[^'"`\s]+)['"`]\ (?:file\ not\ found|does\ not\ exist|doesn't\ match\ any\ files)
    | (?:file\ does\ not\ exist|Forced\ include\ not\ found):\ (?P<hatchling>\S+)
    | failed\ to\ read\ `(?P<cargo>[^`\n]+)`
    """,
    re.VERBOSE,
)
_WARNING = re.compile(r"(?i)warning\b")


def from_source_folder(output: str, source: Path) -> str:
    """Make the paths in the output relative to the folder that was built."""
    for spelling in (source.resolve(), source):
        output = output.replace(f"{spelling}{os.sep}", "").replace(str(spelling), ".")
    return output


def without_paths_in(scratch: Path, text: str) -> str:
    """Shorten the paths of temporary files. They differ between targets, and would make several findings of one."""
    folders = re.escape(str(scratch)) + r"[^\s\"'`]*[/\\]"
    return re.sub(folders, ".../", text)


def absent_files(output: str) -> list[str]:
    """The files, programs included, that the build asked for and did not find."""
    lines = [line for line in output.splitlines() if not _WARNING.search(line)]
    names = []
    for match in _ABSENT_FILE.finditer("\n".join(lines)):
        name = match[match.lastgroup or 0]
        names.append(name.replace("\\", "/"))
    return list(dict.fromkeys(names))


def cause_of_failure(output: str, scratch: Path) -> str:
    """The end of the backend's output, after any earlier line that names an absent file."""
    plain = without_paths_in(scratch, _FRONTEND_NOISE.sub("", output))
    lines = [line for line in plain.splitlines() if line.strip()]
    ending = lines[-_CAUSE_LINES:]
    naming = [line for line in lines if line not in ending and absent_files(line)]
    quoted = [*naming[-_MOST_QUOTED_FILES:], *ending]
    return last_lines("\n".join(quoted), len(quoted))
