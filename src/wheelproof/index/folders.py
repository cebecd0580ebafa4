"""Listings of indexes and --find-links folders that are on this machine."""

from pathlib import Path
from urllib.parse import quote

from wheelproof.index.listings import MAX_PAGE_BYTES, Link, Listing, parse_listing
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import IndexSource
from wheelproof.system.files import url_path


def local_listing(url: str, source: IndexSource, project: str) -> Listing | None:
    """What the page or folder at a file: URL lists, or None if nothing is there."""
    try:
        return _read(url_path(url), source, project)
    except OSError as error:
        raise Unavailable(f"{source.label}: {error.strerror}") from None


def _read(path: Path, source: IndexSource, project: str) -> Listing | None:
    if not url_path(source.url).exists():
        raise Unavailable(f"{source.label}: no such folder")
    if path.is_file():
        return _from_page(path, source, project)
    page = path / "index.html"
    if page.is_file() and not source.is_flat:
        return _from_page(page, source, project)
    if path.is_dir():
        return _from_folder(path)
    return None


def _from_page(page: Path, source: IndexSource, project: str) -> Listing:
    if page.stat().st_size > MAX_PAGE_BYTES:
        raise Unavailable(f"{source.label}: the page is larger than the limit of 256 MB")
    return parse_listing(page.read_bytes(), page.as_uri(), source, project)


def _from_folder(folder: Path) -> Listing:
    names = sorted(child.name for child in folder.iterdir())
    return Listing(f"{folder.as_uri()}/", [Link(name, quote(name)) for name in names])
