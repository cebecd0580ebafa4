"""Finding what a requirements file refers to: included files, --find-links folders and local archives."""

import os
import re
from pathlib import Path
from urllib.parse import urljoin

from wheelproof.formats.entries import Location, RefusedLine
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import shown, url_path
from wheelproof.system.secrets import redact

MAX_DEPTH = 50
URL = re.compile(r"(?i)(https?|file):")


def label(location: Location) -> str:
    """The location as findings show it."""
    if isinstance(location, Path):
        return shown(location)
    return redact(location)


def locate_include(name: str, chain: tuple[Location, ...]) -> Location:
    """Find the file that a -r or -c line names. `chain` runs from the first file to the one that has the line."""
    try:
        location = _resolve(name, chain[-1])
    except ValueError as error:
        raise _invalid_url(name, error) from None
    if location in chain:
        cycle = [*chain[chain.index(location) :], location]
        steps = " -> ".join(map(label, cycle))
        raise RefusedLine(f"the includes form a cycle: {steps}", "remove one of the -r or -c lines")
    if len(chain) > MAX_DEPTH:
        raise RefusedLine(f"includes are nested deeper than the limit of {MAX_DEPTH}", "flatten the files")
    return location


def _resolve(name: str, parent: Location) -> Location:
    if name.startswith("file:"):
        return url_path(name)
    if isinstance(parent, Path) and not URL.match(name):
        return Path(os.path.abspath(parent.parent / name))
    return urljoin(str(parent), name)


def locate_links(link: str, file: Location, base: Path) -> str:
    """Make a local --find-links value absolute. pip looks beside the file first."""
    if link.startswith("file:"):
        return str(url_path(file_url(link, base)))
    if URL.match(link) or "${" in link or isinstance(file, str):
        return link
    beside = os.path.abspath(file.parent / link)
    if os.path.exists(beside):
        return beside
    return os.path.abspath(base / link)


def file_url(reference: str, base: Path) -> str:
    """The absolute URL of a path or a `file:` URL, with its fragment."""
    path, mark, fragment = reference.partition("#")
    local = Path(path)
    if path.startswith("file:"):
        try:
            local = url_path(path)
        except ValueError as error:
            raise _invalid_url(reference, error) from None
    url = Path(os.path.abspath(base / local)).as_uri()
    return url + mark + fragment


def _invalid_url(text: str, error: ValueError) -> RefusedLine:
    return RefusedLine(f"{one_line(text, 120)} is not a valid URL: {error}")
