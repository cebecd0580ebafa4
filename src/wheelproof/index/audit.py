"""Known vulnerabilities, from the per-release JSON that PyPI serves beside its simple API."""

import json
from urllib.parse import quote

from wheelproof.index.client import MAX_PAGE_BYTES
from wheelproof.index.pool import Index
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import Advisory, IndexFile, IndexSource


def advisories(index: Index, file: IndexFile) -> list[Advisory]:
    """Raises Unavailable if no index answers for the release: silence is not a clean bill."""
    return index.client.once(("audit", index.sources, file.name, file.version), lambda: _ask(index, file))


def _ask(index: Index, file: IndexFile) -> list[Advisory]:
    if file.base and file.version:
        for page in index.project(file.name).pages:
            is_candidate = file.version in page.by_version and not (page.source.is_flat or page.source.is_local)
            if is_candidate and (found := _read(index, page.source, file)) is not None:
                return found
    raise Unavailable("vulnerabilities were not checked: the index does not serve /pypi/NAME/VERSION/json")


def _read(index: Index, source: IndexSource, file: IndexFile) -> list[Advisory] | None:
    url = f"{source.url.removesuffix('/simple')}/pypi/{file.name}/{quote(str(file.version))}/json"
    headers = {"Accept": "application/json", "Accept-Encoding": "gzip"}
    found = index.client.revalidated(url, source, headers, MAX_PAGE_BYTES)
    try:
        return [
            Advisory(
                str(entry["id"]),
                str(entry.get("summary") or entry.get("details") or ""),
                tuple(map(str, entry.get("aliases") or ())),
                tuple(map(str, entry.get("fixed_in") or ())),
            )
            for entry in json.loads(found[0] if found else b"")["vulnerabilities"]
            if not entry.get("withdrawn")
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
