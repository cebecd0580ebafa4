"""A loopback index through which the resolvers see the real ones.

Left to themselves, pip and uv pool indexes differently, take an outage for an older version, and need the logins.
Behind the index proxy both see the same files, every failure is ours to report, and no secret reaches a child process.
"""

import contextlib
import functools
import io
import json
import os
import queue
import shutil
import socket
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import filterfalse
from pathlib import Path
from socketserver import TCPServer
from typing import NamedTuple
from urllib.parse import quote, unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.locks import LocalPackage
from wheelproof.model.pins import parse_requirement
from wheelproof.model.releases import IndexFile, Metadata
from wheelproof.model.targets import Target
from wheelproof.resolver.protocol import ResolverFailed, as_text
from wheelproof.resolver.view import IndexView
from wheelproof.system.secrets import one_line
from wheelproof.system.threads import in_context

_PAGES = "simple"
_METADATA_SUFFIX = ".metadata"
_PATH_SEGMENTS = 4  # /TOKEN/SECTION/PROJECT/FILENAME
_UNREACHABLE = "the resolver cannot reach the index proxy on 127.0.0.1"
_CONNECT_SECONDS = 10
_READERS = 6
_NO_PYTHON = ">=99"


class Response(NamedTuple):
    body: bytes | Path
    content_type: str = "application/octet-stream"


class _ProxyServer(ThreadingHTTPServer):
    """Serves what `answer` returns for a path, and 404 where that is None."""

    block_on_close = False
    request_queue_size = 128

    def __init__(self, answer: Callable[[str], Response | None]) -> None:
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.answer = answer

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would look up the machine's name, which can take seconds

    def require_reachable(self) -> None:
        """Raise Unavailable if no client can connect, in which case its failure says nothing about the packages."""
        try:
            socket.create_connection(("127.0.0.1", self.server_address[1]), timeout=_CONNECT_SECONDS).close()
        except OSError as error:
            raise Unavailable(f"{_UNREACHABLE}: {error.strerror or error}") from None

    def serve_until_stopped(self) -> None:
        with self:
            self.serve_forever(0.05)


class _ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _ProxyServer

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the resolver hung up
            super().handle()

    def do_GET(self) -> None:
        response = self.server.answer(self.path)
        body, content_type = response or Response(b"")
        with body.open("rb") if isinstance(body, Path) else io.BytesIO(body) as stream:
            self.send_response_only(200 if response else 404)
            self.send_header("Cache-Control", "no-store")
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(body.stat().st_size if isinstance(body, Path) else len(body)))
            self.end_headers()
            if self.command == "GET":
                shutil.copyfileobj(stream, self.wfile)

    do_HEAD = do_GET

    def log_message(self, format: str, *arguments: object) -> None:
        """Standard error is the user's."""


class IndexProxy:
    """Serves one view to one resolver process. `host` is given when builds would run under another target."""

    def __init__(self, view: IndexView, vet: Callable[[Path], None], host: Target | None = None) -> None:
        self.view = view
        self._vet = vet  # raises Defect for an sdist that must not be handed out
        self.failures: list[Exception] = []
        self.sdists: dict[str, Path] = {}  # the last one served of each project, in the order of serving
        self._host = host
        self._files: dict[str, IndexFile] = {}  # by the name that a page gave them
        self._token = os.urandom(16).hex()  # other users of the machine must not read a private index through us
        self._ahead: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._announced: set[str] = set()
        self._is_open = True

    @contextlib.contextmanager
    def serving(self) -> Iterator[str]:
        """Yields the index's URL. An index's failure is raised at the end, whatever the resolver made of it."""
        try:
            server = _ProxyServer(in_context(self._answer))
        except OSError as error:
            raise Unavailable(f"{_UNREACHABLE}: {error.strerror}") from None
        threading.Thread(target=server.serve_until_stopped, daemon=True).start()
        for _ in range(_READERS):
            threading.Thread(target=in_context(self._read_ahead), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_address[1]}/{self._token}"
        try:
            yield f"{address}/{_PAGES}"
        except ResolverFailed as failure:
            server.require_reachable()
            # The address means nothing to the user, and differs between targets.
            explanation = str(failure).replace(address, "INDEX")
            raise ResolverFailed(explanation) from None
        finally:
            self._is_open = False
            for _ in range(_READERS):
                self._ahead.put(None)
            threading.Thread(target=server.shutdown, daemon=True).start()  # which waits for the next poll
            defects = [failure for failure in self.failures if isinstance(failure, Defect)]
            if defects and defects[0] is self.failures[0]:
                raise Defect(*dict.fromkeys(finding for defect in defects for finding in defect.findings)) from None
            if self.failures:
                raise self.failures[0] from None

    def expect(self, names: Iterable[str]) -> None:
        """Fetch pages ahead of pip, which asks for one at a time."""
        fresh = set(names) - self._announced - self.view.local_packages.keys()
        for name in filterfalse(self.view.elsewhere, fresh):
            self._announced.add(name)
            self._ahead.put(name)

    def _read_ahead(self) -> None:
        while (name := self._ahead.get()) and self._is_open:
            with contextlib.suppress(Exception):  # remembered, and raised if the resolver does ask
                self.view.index.project(name)

    def _answer(self, path: str) -> Response | None:
        token, section, project, filename = _segments(path)
        name = canonicalize_name(project)
        is_project_name = name.replace("-", "").isalnum()
        if token != self._token or not is_project_name:
            return None
        try:
            return self._route(section, name, filename)
        except Mismatch as mismatch:
            finding = Rule.HASH_MISMATCH.at(None, str(mismatch), package=name)
            self.failures.append(Defect(finding))
        except Exception as error:  # raised again by `serving`, in the thread that runs the resolver
            self.failures.append(error)
        return None

    def _route(self, section: str, name: str, filename: str) -> Response | None:
        # A wheel under test hides its namesakes on the index, so that a downstream project resolves against it.
        if package := self.view.local_packages.get(name):
            if section == _PAGES:
                return _local_page(package)
            return self._local_file(package, filename)
        if section == _PAGES:
            return self._page(name)
        if file := self._files.get(filename):
            return self._download(file)
        if file := self._files.get(filename.removesuffix(_METADATA_SUFFIX)):
            metadata = self._metadata(file)
            return Response(core_metadata(metadata, self.view.local_packages))
        return None

    def _download(self, file: IndexFile) -> Response:
        path = self.view.index.store.path(file)
        if not file.is_wheel:
            self._vet(path)
            self.sdists.pop(file.name, None)
            self.sdists[file.name] = path
        return Response(path)

    def _page(self, name: str) -> Response:
        offered = self.view.offered(name)
        files = {}
        for file in offered:
            described = self.view.index.described_by(file)
            files[self._alias(file) if described is file else stand_in_filename(name, file.version)] = described
        if self._host:
            for file in self.view.for_builds(name, offered, self._host):
                files[file.filename] = file
        self._files.update(files)
        entries = [
            page_entry(
                name,
                alias,
                is_wheel=file.is_wheel,
                requires_python=self._for_any_patch(file.requires_python),
                is_yanked=file.yanked is not None,
            )
            for alias, file in files.items()
        ]
        return Response(project_page(name, entries), PAGE_TYPE)

    def _alias(self, file: IndexFile) -> str:
        """The name to list a file under.

        uv takes the free-threaded ABI from its interpreter, not the target. Where they differ, show it no ABI.
        """
        if not file.is_wheel or not self._host:
            return file.filename
        if self._host.python.free_threaded == self.view.target.python.free_threaded:
            return file.filename
        _, _, platform = file.kind.rpartition("-")
        return file.filename.replace(file.kind, f"py3-none-{platform}")

    def _metadata(self, file: IndexFile) -> Metadata:
        """The metadata to show for a file. A release that cannot be installed is rejected."""
        metadata = self.view.index.store.metadata(file)
        reason = metadata.fault
        if not self.view.target.python.satisfies(metadata.requires_python):
            required = one_line(metadata.requires_python or "", 80)
            reason = f"requires Python {required}"
        if reason and file.version:
            self.view.rejected[file.name, file.version] = reason
            # Both resolvers skip a release for this, where uv ignores a cap and would stop at bad metadata.
            return Metadata(name=file.name, version=str(file.version), requires_python=_NO_PYTHON)
        metadata = replace(metadata, requires=self._overridden(metadata.requires))
        self.expect(self._dependency_names(metadata))
        requires = map(self._without_forbidden_url, metadata.requires)
        requires_python = self._for_any_patch(metadata.requires_python)
        return replace(metadata, requires=tuple(map(self._settled, requires)), requires_python=requires_python)

    def _for_any_patch(self, requires_python: str | None) -> str | None:
        """A range that allows the target, as one that means the same whichever patch release runs the resolver."""
        python = self.view.target.python
        return f">=3.{python.minor}" if python.patch_boundaries(requires_python) else requires_python

    def _overridden(self, requires: tuple[str, ...]) -> tuple[str, ...]:
        if not self.view.overrides:
            return requires
        requirements = map(parse_requirement, requires)
        applied = (self.view.overrides.apply(requirement, self.view.target) for requirement in requirements)
        return tuple(requirement.with_marker for replacements in applied for requirement in replacements)

    def _settled(self, text: str) -> str:
        """A requirement whose marker means the same whichever patch release runs the resolver."""
        requirement = parse_requirement(text)
        marker = requirement.marker
        if not marker or self.view.target.settled(marker) == marker:
            return text
        return f"{requirement} ; {self.view.target.settled(marker)}"

    def _without_forbidden_url(self, text: str) -> str:
        """Hide the URL of an sdist that is ruled out, since pip would fetch and build it behind our back."""
        requirement = parse_requirement(text)
        if not requirement.archive:
            return text
        file = self.view.index.direct_file(requirement.name, requirement.archive.url)
        if not self.view.policy.forbids_direct(file):
            return text
        if requirement.marker:
            return f"{requirement.bare} ; {requirement.marker}"
        return requirement.bare

    def _dependency_names(self, metadata: Metadata) -> Iterator[str]:
        for requirement in map(parse_requirement, metadata.requires):
            if self.view.target.matches(requirement.marker) and not requirement.archive:
                yield requirement.name

    def _local_file(self, package: LocalPackage, filename: str) -> Response:
        if package.path and filename.endswith(".whl"):
            return Response(package.path)
        metadata = Metadata(
            name=package.name,
            version=str(package.version or 0),
            requires=self._overridden(package.requires),
            extras=tuple(package.extras),
        )
        document = core_metadata(metadata, self.view.local_packages)
        if package.path or filename.endswith(_METADATA_SUFFIX):
            return Response(document)
        return Response(stand_in_wheel(package, document))


def _local_page(package: LocalPackage) -> Response:
    filename = stand_in_filename(package.name, package.version)
    entry = page_entry(package.name, filename, is_wheel=True)
    return Response(project_page(package.name, [entry]), PAGE_TYPE)


def _segments(path: str) -> list[str]:
    """The parts of a request's path, with empty ones for those that it lacks."""
    segments = [unquote(segment) for segment in path.strip("/").split("/")]
    padding = [""] * _PATH_SEGMENTS
    return (segments + padding)[:_PATH_SEGMENTS]


PAGE_TYPE = "application/vnd.pypi.simple.v1+json"
_WHEEL_FILE = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"

PageEntry = dict[str, object]


def project_page(name: str, entries: list[PageEntry]) -> bytes:
    page = {"meta": {"api-version": "1.0"}, "name": name, "files": entries}
    return json.dumps(page).encode()


def page_entry(
    name: str,
    filename: str,
    *,
    is_wheel: bool,
    requires_python: str | None = None,
    is_yanked: bool = False,
) -> PageEntry:
    return {
        "filename": filename,
        "url": f"../../files/{name}/{quote(filename)}",
        "hashes": {},
        "requires-python": _valid_specifier(requires_python),
        "core-metadata": is_wheel,
        "yanked": is_yanked,
    }


def core_metadata(metadata: Metadata, local_packages: Mapping[str, LocalPackage]) -> bytes:
    """A METADATA file with only the fields that bear on resolving."""
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {metadata.name}",
        f"Version: {metadata.version}",
    ]
    if requires_python := _valid_specifier(metadata.requires_python):
        lines.append(f"Requires-Python: {requires_python}")
    for extra in metadata.extras:
        lines.append(f"Provides-Extra: {extra}")
    for text in metadata.requires:
        lines.append(f"Requires-Dist: {_loosened(text, local_packages)}")
    return as_text(lines).encode()


def stand_in_filename(name: str, version: Version | None) -> str:
    return f"{_stem(name, version)}-py3-none-any.whl"


def stand_in_wheel(package: LocalPackage, metadata: bytes) -> bytes:
    """A wheel with no code, for a project that has not been built."""
    dist_info = f"{_stem(package.name, package.version)}.dist-info"
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(f"{dist_info}/METADATA", metadata)
        archive.writestr(f"{dist_info}/WHEEL", _WHEEL_FILE)
        archive.writestr(f"{dist_info}/RECORD", "")
    return data.getvalue()


def _stem(name: str, version: Version | None) -> str:
    escaped = name.replace("-", "_")
    return f"{escaped}-{version or 0}"


def _loosened(text: str, local_packages: Mapping[str, LocalPackage]) -> str:
    """Drop the range from a requirement that a local package satisfies, since its version may be unknown."""
    requirement = parse_requirement(text)
    package = local_packages.get(requirement.name)
    if not package or not requirement.allows(package.version):
        return text
    if requirement.marker:
        return f"{requirement.bare} ; {requirement.marker}"
    return requirement.bare


@functools.cache
def _valid_specifier(text: str | None) -> str | None:
    """The text, if it is a specifier. uv repairs some invalid ones and then obeys them, where pip ignores them."""
    if not text:
        return None
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        return None
    return text
