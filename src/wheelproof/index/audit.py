"""Known vulnerabilities, from the per-release JSON that PyPI serves beside its simple API."""

from typing import Any
from urllib.parse import quote

import msgspec

from wheelproof.index.listings import MAX_PAGE_BYTES
from wheelproof.index.pool import Index
from wheelproof.model.errors import Forbidden, Unavailable
from wheelproof.model.releases import Advisory, IndexFile, IndexSource

_HEADERS = {"Accept": "application/json", "Accept-Encoding": "gzip"}


def advisories(index: Index, file: IndexFile) -> list[Advisory]:
    """The advisories for the file's release. An empty list is a clean bill only if the file `is_audited`."""
    return _answer(index, file) or []


def is_audited(index: Index, file: IndexFile) -> bool:
    """Whether an index that has the release also says which vulnerabilities are known in it."""
    return _answer(index, file) is not None


def _answer(index: Index, file: IndexFile) -> list[Advisory] | None:
    key = "audit", index.sources, file.name, file.version
    return index.client.once(key, lambda: _ask(index, file))


class _Vulnerability(msgspec.Struct):
    id: str
    summary: str | None = None
    details: str | None = None
    aliases: tuple[str, ...] | None = None
    fixed_in: tuple[str, ...] | None = None
    withdrawn: Any = None


class _Answer(msgspec.Struct):
    vulnerabilities: list[_Vulnerability]


def parse_advisories(body: bytes) -> list[Advisory] | None:
    """The advisories that have not been withdrawn, or None if the body is not this API's JSON."""
    try:
        listed = msgspec.json.decode(body, type=_Answer).vulnerabilities
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    current = [each for each in listed if not each.withdrawn]
    return [
        Advisory(each.id, each.summary or each.details or "", each.aliases or (), each.fixed_in or ())
        for each in current
    ]


def _ask(index: Index, file: IndexFile) -> list[Advisory] | None:
    """Ask each index in turn. An outage is raised if none answers, since that index might have."""
    outages = []
    for source in _remote_indexes_with(index, file):
        root = source.url.removesuffix("/simple")
        version = quote(str(file.version))
        try:
            body = index.client.document(f"{root}/pypi/{file.name}/{version}/json", source, _HEADERS, MAX_PAGE_BYTES)
        except Forbidden:
            continue  # it served the project's page, so it is this API that it lacks
        except Unavailable as outage:
            outages.append(outage)
            continue
        found = parse_advisories(body or b"")
        if found is not None:
            return found
    if outages:
        raise outages[0]
    return None


def _remote_indexes_with(index: Index, file: IndexFile) -> list[IndexSource]:
    if not file.base or not file.version:
        return []
    pages = index.project(file.name).pages
    sources = [page.source for page in pages if file.version in page.by_version]
    return [source for source in sources if not source.is_flat and not source.is_local]
