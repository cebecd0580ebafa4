"""Parsing an index's page, in JSON or HTML, or a folder. Text that only pretends to be a page is refused."""

import json
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin

import msgspec

from wheelproof.formats.metadata import classify, filename_in
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import IndexSource
from wheelproof.system.files import url_path

MAX_PAGE_BYTES = 256 * 2**20
ACTIVE = "active"  # the status of a project whose page states none

_DIGEST = re.compile(r"(?:^|&)(md5|sha1|sha224|sha256|sha384|sha512)[=:]([0-9a-fA-F]{32,128})(?=&|$)")
_INTERACTIVE = re.compile(r"""(?i)<(form|input|script|button)\b|http-equiv=.?refresh|(sign|log)[ -]?in\b""")
_LISTING_HEADING = re.compile(r"(?i)(^|>|: )\s*+(links for|index of|directory listing for)\s")
_API_MARKER = re.compile(r"""(?i)<meta\s[^<>]*name=["']?pypi:""")
_SKELETON = re.compile(r"(?i)<(!doctype|/?(html|head|title|meta|body|br|hr|pre|ul))\b[^<>]*>")
_PROJECT_LINK = re.compile(r"""(?i)href=["'](?:[^"'<>]*/)?(\w[\w.-]*)/?["']""")
_BOM_AND_SPACE = b"\xef\xbb\xbf \t\r\n"


class Link(msgspec.Struct, rename="kebab", gc=False):
    """One file on a page, as the JSON API has it. Indexes fill in the optional fields in many ways."""

    filename: str
    url: str
    hashes: Any = None
    requires_python: Any = None
    yanked: Any = None
    upload_time: Any = None
    size: Any = None
    core_metadata: Any = None
    dist_info_metadata: Any = None


class _JsonPage(msgspec.Struct, rename="kebab"):
    files: list[Link]
    meta: dict[str, Any] = {}
    project_status: dict[str, Any] | None = None


@dataclass(frozen=True)
class Listing:
    """All that one page links to."""

    base: str
    entries: list[Link]
    status: str = ACTIVE
    status_reason: str = ""


def parse_listing(body: bytes, base: str, source: IndexSource, project: str, *, is_whole: bool = True) -> Listing:
    """Read a page. `is_whole` is false when only the end of the connection marked the end of the reply."""
    if body.lstrip(_BOM_AND_SPACE).startswith((b"{", b"[")):
        return _from_json(body, base, source)
    text = body.decode("utf-8", "replace")
    if _is_cut_off(text, is_whole=is_whole):
        raise Unavailable(f"{source.label}: the page was cut off")
    try:
        listing = _from_html(text, base)
    except (ValueError, AssertionError):
        raise Unavailable(f"{source.label}: the page is not valid HTML, or its <base href> is not a URL") from None
    if _has_distributions(listing, source, project) or _is_empty_listing(text, listing, project):
        return listing
    raise Unavailable(f"{source.label}: the reply is a login or error page, not a list of files")


def _is_cut_off(text: str, *, is_whole: bool) -> bool:
    is_closed = re.search(r"(?i)</(html|body)>", text[-4096:])
    if is_closed:
        return False
    ends_inside_link = re.search(r"(?i)<[^>]*$|<a\s[^<]*$", text[-2000:])
    if ends_inside_link:
        return True
    if is_whole:
        return False
    is_opened = re.search(r"(?i)<(html|body)\b", text[:4096])
    ends_after_link = re.search(r"(?i)(</a>|<br ?/?>)\s*$", text[-200:])
    return bool(is_opened) or not ends_after_link


def _has_distributions(listing: Listing, source: IndexSource, project: str) -> bool:
    filenames = (entry.filename for entry in listing.entries)
    if source.is_flat:
        return any(re.search(r"\.(whl|gz|zip)$", filename) for filename in filenames)
    return any(classify(filename, project) for filename in filenames)


def _is_empty_listing(text: str, listing: Listing, project: str) -> bool:
    """Whether a page with no distributions is still a list of files, rather than a login or error page."""
    if _INTERACTIVE.search(text.replace(project, "")):
        return False
    if _LISTING_HEADING.search(text):
        return True
    if listing.entries:
        return False  # its links lead to something other than files
    is_bare_markup = "<" in text and not _SKELETON.sub("", text).strip()
    return is_bare_markup or bool(_API_MARKER.search(text))


def project_names(body: bytes) -> list[str]:
    """The projects that an index's front page links to."""
    try:
        return [str(project["name"]) for project in json.loads(body)["projects"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        return _PROJECT_LINK.findall(body.decode("utf-8", "replace"))


def _from_json(body: bytes, base: str, source: IndexSource) -> Listing:
    try:
        page = msgspec.json.decode(body.lstrip(_BOM_AND_SPACE), type=_JsonPage)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise Unavailable(f"{source.label}: the reply is cut off, or is not the simple API's JSON") from None
    if str(page.meta.get("api-version", "1")).partition(".")[0] != "1":
        raise Unavailable(f"{source.label}: it speaks a version of the simple API other than 1")
    marker = page.project_status or {}
    return Listing(base, page.files, str(marker.get("status", ACTIVE)), str(marker.get("reason") or ""))


class _HtmlPage(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self.base = base
        self.links: list[Link] = []
        self.meta: dict[str, str] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        if tag == "meta":
            self.meta[attributes.get("name", "")] = attributes.get("content", "")
        elif tag == "base":
            self.base = urljoin(self.base, attributes.get("href", ""))
        elif tag == "a" and "href" in attributes:
            url, _, fragment = attributes["href"].partition("#")
            sidecar = attributes.get("data-core-metadata", attributes.get("data-dist-info-metadata", "false"))
            link = Link(
                filename=filename_in(url),
                url=url,
                hashes=dict(_DIGEST.findall(fragment)),
                requires_python=attributes.get("data-requires-python"),
                yanked=attributes.get("data-yanked"),
                upload_time=attributes.get("data-upload-time"),
                core_metadata=sidecar != "false" and (dict(_DIGEST.findall(sidecar)) or True),
            )
            self.links.append(link)


def _from_html(text: str, base: str) -> Listing:
    page = _HtmlPage(base)
    page.feed(text)
    status = page.meta.get("pypi:project-status", ACTIVE)
    return Listing(page.base, page.links, status, page.meta.get("pypi:project-status-reason", ""))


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
