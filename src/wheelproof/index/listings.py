"""Parsing an index's page, in JSON or HTML. Text that only pretends to be a page is refused."""

import html
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urljoin

from wheelproof.formats.filenames import classify
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import IndexSource

Entry = Mapping[str, Any]  # one file, in the JSON API's form

MAX_PAGE_BYTES = 256 * 2**20
ACTIVE = "active"  # the status of a project whose page states none

_TAG = re.compile(r"""<(a|base|meta)\s((?:[^<>"']++|"[^"]*+"|'[^']*+')*+)>""", re.I)
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++)))?""")
_DIGEST = re.compile(r"(md5|sha1|sha224|sha256|sha384|sha512)[=:]([0-9a-fA-F]{32,128})$")
_INTERACTIVE = re.compile(r"""(?i)<(form|input|script|button)\b|http-equiv=.?refresh|(sign|log)[ -]?in\b""")
_LISTING_HEADING = re.compile(r"(?i)(^|>|: )\s*+(links for|index of|directory listing for)\s")
_API_MARKER = re.compile(r"""(?i)<meta\s[^<>]*name=["']?pypi:""")
_SKELETON = re.compile(r"(?i)<(!doctype|/?(html|head|title|meta|body|br|hr|pre|ul))\b[^<>]*>")
_PROJECT_LINK = re.compile(r"""(?i)href=["'](?:[^"'<>]*/)?(\w[\w.-]*)/?["']""")
_BOM_AND_SPACE = b"\xef\xbb\xbf \t\r\n"


@dataclass(frozen=True)
class Listing:
    """All that one page links to."""

    base: str
    entries: list[Entry]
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
    except ValueError:
        raise Unavailable(f"{source.label}: the page's <base href> is not a URL") from None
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
    filenames = (entry["filename"] for entry in listing.entries)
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
        page = json.loads(body)
        entries = _checked_entries(page["files"])
        api_version = str(page.get("meta", {}).get("api-version", "1"))
        marker = page.get("project-status") or {}
        status = str(marker.get("status", ACTIVE))
        reason = str(marker.get("reason") or "")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable(f"{source.label}: the reply is cut off, or is not the simple API's JSON") from None
    major, _, _ = api_version.partition(".")
    if major != "1":
        raise Unavailable(f"{source.label}: it speaks a version of the simple API other than 1")
    return Listing(base, entries, status, reason)


def _checked_entries(entries: object) -> list[Entry]:
    if not isinstance(entries, list):
        raise TypeError
    for entry in entries:
        if type(entry["filename"]) is not str or type(entry["url"]) is not str:
            raise TypeError
    return entries


def _from_html(text: str, base: str) -> Listing:
    entries: list[Entry] = []
    meta: dict[str, str] = {}
    for tag, attribute_text in _TAG.findall(_uncommented(text)):
        tag = tag.lower()
        attributes = {
            name.lower(): html.unescape(double_quoted or single_quoted or bare)
            for name, double_quoted, single_quoted, bare in _ATTRIBUTE.findall(attribute_text)
        }
        if tag == "meta":
            meta[attributes.get("name", "")] = attributes.get("content", "")
        elif tag == "base":
            base = urljoin(base, attributes.get("href", ""))
        elif "href" in attributes:
            entries.append(_link_entry(attributes))
    return Listing(
        base,
        entries,
        status=meta.get("pypi:project-status", ACTIVE),
        status_reason=meta.get("pypi:project-status-reason", ""),
    )


def _link_entry(attributes: Mapping[str, str]) -> Entry:
    url, _, fragment = attributes["href"].partition("#")
    path = url.partition("?")[0]
    sidecar = attributes.get("data-core-metadata", attributes.get("data-dist-info-metadata"))
    core_metadata: dict[str, str] | bool = False
    if sidecar is not None and sidecar != "false":
        core_metadata = _hashes([sidecar]) or True
    return {
        "filename": unquote(path.rpartition("/")[2]),
        "url": url,
        "hashes": _hashes(fragment.split("&")),
        "requires-python": attributes.get("data-requires-python"),
        "yanked": attributes.get("data-yanked"),
        "upload-time": attributes.get("data-upload-time"),
        "core-metadata": core_metadata,
    }


def _uncommented(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(piece.partition("-->")[2] for piece in rest)


def _hashes(fragments: Iterable[str]) -> dict[str, str]:
    return {match[1]: match[2] for match in map(_DIGEST.match, fragments) if match}
