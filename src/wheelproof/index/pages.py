"""A project's page, in JSON or HTML, as files by version. Text that only pretends to be a page is refused."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urljoin

from packaging.version import Version

from wheelproof.formats.filenames import classify, parse_version
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import OTHER, SDIST, IndexFile, IndexSource

Entry = Mapping[str, Any]  # one file, in the JSON API's form

_TAG = re.compile(r"""<(a|base|meta)\s((?:[^<>"']++|"[^"]*+"|'[^']*+')*+)>""", re.I)
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++)))?""")
_DIGEST = re.compile(r"(md5|sha1|sha224|sha256|sha384|sha512)[=:]([0-9a-fA-F]{32,128})$")
_INTERACTIVE = re.compile(r"""(?i)<(form|input|script|button)\b|http-equiv=.?refresh|(sign|log)[ -]?in\b""")


@dataclass(frozen=True)
class Listing:
    """All that one page links to."""

    base: str
    entries: list[Entry]
    status: str = "active"
    status_reason: str = ""


@dataclass
class Page:
    """One source's files of one project. They become IndexFiles only for the versions that are asked about."""

    name: str
    source: IndexSource
    listing: Listing
    by_version: dict[Version, list[Entry]] = field(init=False)

    def __post_init__(self) -> None:
        by_text: dict[str, list[Entry]] = {}
        prefix, group = "\0", list[Entry]()
        for entry in self.listing.entries:
            # Most files are another wheel of the same release. An sdist's version may go on past the dash.
            if entry["filename"].startswith(prefix) and entry["filename"].endswith(".whl"):
                group.append(entry)
            elif described := classify(entry["filename"], self.name):
                group = by_text.setdefault(described[0], [])
                group.append(entry)
                is_wheel = described[1] not in (SDIST, OTHER)
                prefix = "{}-{}-".format(*entry["filename"].split("-")) if is_wheel else "\0"
        self.by_version = {}
        for text, entries in by_text.items():
            if version := parse_version(text):
                self.by_version.setdefault(version, []).extend(entries)

    def files(self, version: Version) -> Iterator[IndexFile]:
        for entry in self.by_version.get(version, ()):
            kind = (classify(entry["filename"], self.name) or ("", OTHER))[1]
            yanked, size = entry.get("yanked"), entry.get("size")
            sidecar = entry.get("core-metadata", entry.get("dist-info-metadata"))
            yield IndexFile(
                self.name,
                version,
                entry["filename"],
                kind,
                self.source,
                self.listing.base,
                entry["url"],
                digests(entry.get("hashes")),
                _text(entry.get("requires-python")),
                yanked if isinstance(yanked, str) else "" if yanked else None,
                _text(entry.get("upload-time")),
                size if isinstance(size, int) else None,
                str(sidecar.get("sha256", "")) if isinstance(sidecar, dict) else "" if sidecar else None,
            )

    def contents(self) -> Iterator[tuple[str, frozenset[str]]]:
        for entries in self.by_version.values():
            yield from ((entry["filename"], digests(entry.get("hashes"))) for entry in entries)


def digests(hashes: object) -> frozenset[str]:
    if not isinstance(hashes, dict):
        return frozenset()
    return frozenset([f"{name}:{value}".lower() for name, value in hashes.items() if str(value).isalnum()])


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def parse_listing(body: bytes, base: str, source: IndexSource, project: str, *, is_whole: bool = True) -> Listing:
    """`is_whole` is false when only the end of the connection marked the end of the reply."""
    if body.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"["):
        return _from_json(body, base, source)
    text = body.decode("utf-8", "replace")
    opens, closes = re.search(r"(?i)<(html|body)\b", text[:4096]), re.search(r"(?i)</(html|body)>", text[-4096:])
    is_in_a_link = re.search(r"(?i)<[^>]*$|<a\s[^<]*$", text[-2000:])
    is_unfinished = not is_whole and (opens or not re.search(r"(?i)(</a>|<br ?/?>)\s*$", text[-200:]))
    if not closes and (is_in_a_link or is_unfinished):
        raise Unavailable(f"{source.label}: the page was cut off")
    listing = _from_html(text, base)
    if not source.is_flat and any(classify(entry["filename"], project) for entry in listing.entries):
        return listing
    if source.is_flat and any(re.search(r"\.(whl|gz|zip)$", entry["filename"]) for entry in listing.entries):
        return listing
    words = re.sub(r"<[^<>]*>", " ", text[:65536]).lower().split()
    is_listing = (not words and "<" in text) or bool(re.search(r"(?i)links for|index of|listing for|pypi:", text))
    if not is_listing or _INTERACTIVE.search(text.replace(project, "") if project else text):
        raise Unavailable(f"{source.label}: the reply is a login or error page, not a list of files")
    return listing


def _from_json(body: bytes, base: str, source: IndexSource) -> Listing:
    try:
        page = json.loads(body)
        entries = page["files"]
        if not isinstance(entries, list) or not all(type(e["filename"]) is type(e["url"]) is str for e in entries):
            raise TypeError
        api = str(page.get("meta", {}).get("api-version", "1"))
        status = page.get("project-status") or {}
        listing = Listing(base, entries, str(status.get("status", "active")), str(status.get("reason") or ""))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable(f"{source.label}: the reply is cut off, or is not the simple API's JSON") from None
    if api.partition(".")[0] != "1":
        raise Unavailable(f"{source.label}: it speaks a version of the simple API other than 1")
    return listing


def _from_html(text: str, base: str) -> Listing:
    entries: list[Entry] = []
    meta: dict[str, str] = {}
    for tag, spelled in _TAG.findall(_uncommented(text)):
        attributes = {name.lower(): html.unescape(a or b or c) for name, a, b, c in _ATTRIBUTE.findall(spelled)}
        if tag.lower() == "meta":
            meta[attributes.get("name", "")] = attributes.get("content", "")
        elif tag.lower() == "base":
            base = urljoin(base, attributes.get("href", ""))
        elif "href" in attributes:
            url, _, fragment = attributes["href"].partition("#")
            sidecar = attributes.get("data-core-metadata", attributes.get("data-dist-info-metadata"))
            entries.append(
                {
                    "filename": unquote(url.partition("?")[0].rpartition("/")[2]),
                    "url": url,
                    "hashes": _hashes(fragment.split("&")),
                    "requires-python": attributes.get("data-requires-python"),
                    "yanked": attributes.get("data-yanked"),
                    "upload-time": attributes.get("data-upload-time"),
                    "core-metadata": sidecar not in (None, "false") and (_hashes([sidecar or ""]) or True),
                }
            )
    return Listing(base, entries, meta.get("pypi:project-status", "active"), meta.get("pypi:project-status-reason", ""))


def _uncommented(text: str) -> str:
    first, *rest = text.split("<!--")
    return first + "".join(piece.partition("-->")[2] for piece in rest)


def _hashes(fragments: Iterable[str]) -> dict[str, str]:
    return {match[1]: match[2] for match in map(_DIGEST.match, fragments) if match}
