"""Checks of what a pylock.toml states about a package, which an installer trusts in place of any index."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelproof.index.pipconfig import default_files_host
from wheelproof.index.pool import Index
from wheelproof.index.store import Gone
from wheelproof.locks.closure import Evidence
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.origins import ListedFile
from wheelproof.model.pins import Pin
from wheelproof.model.releases import IndexFile
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.system.files import file_digest
from wheelproof.system.threads import parallel


@dataclass
class ListedCheck:
    findings: list[Finding] = field(default_factory=list)
    unreached: list[Evidence] = field(default_factory=list)  # each has the outage that kept its URL from being read


def check_listed(index: Index, installed: Iterable[Evidence], target: Target, *, deep: bool) -> ListedCheck:
    """Check each package's `requires-python`, and the size and URL of the file that the target would install.

    The index's own URL for a file is fetched only with `deep`. Pins of other formats state none of these, and pass.
    """

    def check(evidence: Evidence) -> ListedCheck:
        findings = list(_python_excluded(evidence.pin, target))
        try:
            findings.extend(_wrong_file(index, evidence, deep=deep))
        except Unavailable as outage:
            return ListedCheck(findings, [replace(evidence, outage=str(outage))])
        return ListedCheck(findings)

    stating = [evidence for evidence in installed if _states_anything(evidence.pin)]
    total = ListedCheck()
    threads = 1
    if deep or any(_needs_download(evidence) for evidence in stating):
        threads = index.client.connections
    for result in parallel(check, stating, threads):
        total.findings += result.findings
        total.unreached += result.unreached
    return total


def _states_anything(pin: Pin) -> bool:
    return bool(pin.requires_python or pin.listed or pin.archive)


def _needs_download(evidence: Evidence) -> bool:
    file = evidence.file
    named = [listed for listed in evidence.pin.listed if file and listed.filename == file.filename]
    return bool(evidence.pin.archive) or any(file and _is_off_the_index(listed, file) for listed in named)


def _python_excluded(pin: Pin, target: Target) -> Iterator[Finding]:
    if not target.python.satisfies(pin.requires_python):
        yield Rule.PYTHON_EXCLUDED.at(pin, f"{pin} requires Python {pin.requires_python}")


def _wrong_file(index: Index, evidence: Evidence, *, deep: bool) -> Iterator[Finding]:
    pin = evidence.pin
    file = evidence.file
    if file is None or evidence.mismatch or evidence.outage:
        return
    if pin.archive and pin.archive.size is not None and file.hashes & pin.hashes:
        yield from _wrong_size(pin, file.filename, pin.archive.size, index.store.path(file).stat().st_size)
    for listed in pin.listed:
        if listed.digest not in ("", *file.hashes) or listed.filename != file.filename:
            continue
        if not deep and (other := _other_file_at(listed, evidence)):
            yield Rule.HASH_MISMATCH.at(pin, f"{pin} lists {listed.filename} with the URL of {other.filename}")
        elif deep or listed.url.startswith("file:") or _is_off_the_index(listed, file):
            yield from _wrong_bytes(index, pin, listed, file)
        else:
            yield from _wrong_size(pin, listed.filename, listed.size, file.size)


def _other_file_at(listed: ListedFile, evidence: Evidence) -> IndexFile | None:
    assert evidence.release
    if evidence.file and listed.url in ("", evidence.file.href):
        return None
    _, _, last_part = listed.url.rpartition("/")  # joining every file's URL is slow
    for file in evidence.release.files:
        if file.filename != listed.filename and file.href.endswith(last_part) and file.url == listed.url:
            return file
    return None


def _is_off_the_index(listed: ListedFile, file: IndexFile) -> bool:
    """Whether an installer would fetch a URL that the index does not vouch for. A mirror vouches for the original."""
    if not listed.url or not file.href or _address(listed.url) == _address(file.url):
        return False
    host = urlsplit(listed.url).netloc
    return host != default_files_host() or host == urlsplit(file.url).netloc


def _address(url: str) -> str:
    return unquote(re.split("[?#]", without_login(url))[0])


def _wrong_bytes(index: Index, pin: Pin, listed: ListedFile, file: IndexFile) -> Iterator[Finding]:
    try:
        path = _fetch(index, listed, file)
    except Gone:
        yield Rule.NOT_FOUND.at(pin, f"{pin} is not at {listed.url}", "correct the path or URL")
        return
    except Mismatch as mismatch:
        yield Rule.HASH_MISMATCH.at(pin, f"{pin}: {mismatch}")
        return
    algorithm = listed.digest.partition(":")[0] or "sha256"
    actual = f"{algorithm}:{file_digest(path, algorithm)}"
    if listed.digest and actual != listed.digest:
        yield Rule.HASH_MISMATCH.at(pin, f"{pin} at {listed.url} has {actual}, not the locked hash")
        return
    yield from _wrong_size(pin, listed.filename, listed.size, path.stat().st_size)


def _fetch(index: Index, listed: ListedFile, file: IndexFile) -> Path:
    """The bytes at the lock's own URL. `file` is the same file as the index lists it."""
    if listed.url in ("", file.url):
        return index.store.path(file, fresh=True)
    direct = index.direct_file(file.name, listed.url)._replace(filename=listed.filename)
    if urlsplit(listed.url).netloc == urlsplit(file.url).netloc:  # so it takes the login that the index's link does
        direct = direct._replace(source=file.source)
    return index.store.path(direct, fresh=True)


def _wrong_size(pin: Pin, filename: str, stated: int | None, actual: int | None) -> Iterator[Finding]:
    if stated is not None and actual is not None and stated != actual:
        message = f"{pin} lists {filename} with a size of {stated} bytes, but it has {actual}"
        yield Rule.HASH_MISMATCH.at(pin, message, "correct the size, or regenerate the lock")
