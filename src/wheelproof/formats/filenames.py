"""What a distribution's file name says."""

import functools
import re

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelproof.model.releases import OTHER, SDIST

SDIST_SUFFIXES = (".tar.gz", ".zip", ".tar.bz2", ".tgz", ".tar.xz", ".tbz", ".txz", ".tar")
ARCHIVE_SUFFIXES = (".whl", *SDIST_SUFFIXES)
_LEADING_VERSION = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?")
_canonical = functools.lru_cache(4096)(canonicalize_name)


@functools.cache
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except (InvalidVersion, ValueError):
        return None


def classify(filename: str, project: str) -> tuple[str, str] | None:
    """The version's text and the kind of a file of `project`; None if it is not one of that project's."""
    if filename.endswith(".whl"):
        parts = filename[:-4].split("-")
        if len(parts) not in (5, 6) or _canonical(parts[0]) != project:
            return None
        return parts[1], "-".join(parts[-3:])
    dash = len(project)
    if filename[dash : dash + 1] != "-" or _canonical(filename[:dash]) != project:
        dashes = (match.start() for match in re.finditer("-", filename))
        dash = next((at for at in dashes if _canonical(filename[:at]) == project), 0)
        if not dash:
            return None
    rest = filename[dash + 1 :]
    for suffix in SDIST_SUFFIXES:
        if rest.lower().endswith(suffix) and parse_version(rest[: -len(suffix)]):
            return rest[: -len(suffix)], SDIST
    leading = _LEADING_VERSION.match(rest)
    return (leading[0], OTHER) if leading else None


def project_of(filename: str) -> str | None:
    """The project that a wheel's or an sdist's name suggests."""
    match = re.match(r"([A-Za-z0-9][\w.-]*?)-\d", filename)
    return canonicalize_name(match[1]) if match and filename.lower().endswith(ARCHIVE_SUFFIXES) else None
