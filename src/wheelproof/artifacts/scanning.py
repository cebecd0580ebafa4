"""Reading a wheel's contents: one pass through each member, and parsing its modules on several cores."""

import base64
import hashlib
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, NamedTuple

from wheelproof.artifacts.binaries import Binary, sniff
from wheelproof.artifacts.paths import PLAIN_LIBRARY, find_suites, site_path
from wheelproof.artifacts.source import MAX_SOURCE_BYTES, ParsedModule, read_sources
from wheelproof.system.process import Runner
from wheelproof.system.threads import parallel

CHUNK_BYTES = 2**20
_OVERLAP_BYTES = 300  # an init function's name may straddle two chunks
_SOURCE_BYTES_PER_WORKER = 2**20
_MOST_WORKERS = 4
_WORKER_SECONDS = 1800
_WORKER = "import sys; sys.path.append(sys.argv[1]); from wheelproof.artifacts.source import work; work(sys.argv[2])"


class Scan(NamedTuple):
    digest: str
    binary: Binary | None
    is_extension: bool  # a plain .so file that has a module's init function


def scan_member(stream: IO[bytes], path: str) -> Scan:
    """Stream through one member. `path` is its place in site-packages."""
    digest = hashlib.sha256()
    library = PLAIN_LIBRARY.search(path)
    is_extension = False
    chunk = stream.read(CHUNK_BYTES)
    binary = sniff(chunk)
    overlap = b""
    while chunk:
        digest.update(chunk)
        if library and f"PyInit_{library['name']}\0".encode() in overlap + chunk:
            is_extension = True
        overlap = chunk[-_OVERLAP_BYTES:]
        chunk = stream.read(CHUNK_BYTES)
    return Scan(_record_form("sha256", digest.digest()), binary, is_extension)


def _record_form(algorithm: str, digest: bytes) -> str:
    encoded = base64.urlsafe_b64encode(digest).rstrip(b"=")
    return f"{algorithm}={encoded.decode()}"


def digest_of(stream: IO[bytes], algorithm: str = "sha256") -> str:
    """Hash a stream without holding it in memory, and give the result in RECORD's form."""
    digest = hashlib.new(algorithm)
    while chunk := stream.read(CHUNK_BYTES):
        digest.update(chunk)
    return _record_form(algorithm, digest.digest())


def parse_sources(
    wheel: Path, sizes: Mapping[str, int], oldest_minor: int | None, runner: Runner | None, jobs: int
) -> dict[str, ParsedModule]:
    """Parse a wheel's modules, by path in site-packages. This process takes one share, and workers the others."""
    members = _source_members(sizes)
    total = sum(sizes[name] for name in members.values())
    count = min(jobs, _MOST_WORKERS, 1 + total // _SOURCE_BYTES_PER_WORKER)

    def parse_share(number: int) -> dict[str, ParsedModule]:
        share = dict(list(members.items())[number::count])
        request = (str(wheel), share, oldest_minor)
        if number == 0 or not runner:
            return read_sources(*request)
        return _ask_worker(runner, request) or read_sources(*request)

    sources: dict[str, ParsedModule] = {}
    for parsed in parallel(parse_share, range(count), count):
        sources |= parsed
    return sources


def _source_members(sizes: Mapping[str, int]) -> dict[str, str]:
    """The member for each path that is parsed. Smallest first, so that dealing them out gives even shares."""
    members = {}
    suites = find_suites(site_path(name) or "" for name in sizes)
    for name in sorted(sizes, key=lambda name: sizes[name]):
        path = site_path(name) or ""
        if path.endswith(".py") and sizes[name] <= MAX_SOURCE_BYTES and not path.startswith(suites):
            members[path] = name
    return members


def _ask_worker(runner: Runner, request: object) -> dict[str, ParsedModule] | None:
    """None if the worker fails. Only our own code writes the pickle, in the run's private folder."""
    exchange = runner.folder("parse") / "exchange"
    exchange.write_bytes(pickle.dumps(request))
    home = Path(__file__).parents[2]
    finished = runner.run([sys.executable, "-I", "-S", "-c", _WORKER, home, exchange], timeout=_WORKER_SECONDS)
    if finished.status != 0:
        return None
    answer: dict[str, ParsedModule] = pickle.loads(exchange.read_bytes())
    return answer
