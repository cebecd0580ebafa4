"""What a distribution's file name says."""

import functools
import re
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.model.releases import OTHER, SDIST

SDIST_SUFFIXES = (".tar.gz", ".zip", ".tar.bz2", ".tgz", ".tar.xz", ".tbz", ".txz", ".tar")
ARCHIVE_SUFFIXES = (".whl", *SDIST_SUFFIXES)
_LEADING_VERSION = re.compile(r"\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?")
_NAME_BEFORE_VERSION = re.compile(r"([A-Za-z0-9][\w.-]*?)-\d")
_canonical = functools.lru_cache(4096)(canonicalize_name)


@functools.cache
def parse_version(text: str) -> Version | None:
    try:
        return Version(text)
    except ValueError:
        return None


def classify(filename: str, project: str) -> tuple[str, str] | None:
    """The version's text and the kind of a file of `project`; None if it is not one of that project's."""
    if filename.endswith(".whl"):
        parts = filename.removesuffix(".whl").split("-")
        if len(parts) not in (5, 6) or _canonical(parts[0]) != project:
            return None
        return parts[1], "-".join(parts[-3:])
    dash = _end_of_name(filename, project)
    if not dash:
        return None
    rest = filename[dash + 1 :]
    for suffix in SDIST_SUFFIXES:
        if rest.lower().endswith(suffix):
            version = rest[: -len(suffix)]
            if parse_version(version):
                return version, SDIST
    if leading := _LEADING_VERSION.match(rest):
        return leading[0], OTHER
    return None


def _end_of_name(filename: str, project: str) -> int | None:
    """The position of the dash after the project's name, which an sdist may spell in any way."""
    usual = len(project)
    if filename.startswith("-", usual) and _canonical(filename[:usual]) == project:
        return usual
    for dash in re.finditer("-", filename):
        if _canonical(filename[: dash.start()]) == project:
            return dash.start()
    return None


def version_of(filename: str, project: str) -> Version | None:
    """The version in the name of one of the project's files."""
    described = classify(filename, project)
    if not described:
        return None
    version, _ = described
    return parse_version(version)


def project_of(filename: str) -> str | None:
    """The project that a wheel's or an sdist's name suggests."""
    match = _NAME_BEFORE_VERSION.match(filename)
    if match and filename.lower().endswith(ARCHIVE_SUFFIXES):
        return canonicalize_name(match[1])
    return None


def filename_in(url: str) -> str:
    """The last segment of the URL's path, unquoted."""
    path = re.split("[#?]", url)[0]
    return unquote(path.rpartition("/")[2])
