"""A loopback index through which the engines see the real ones.

Left to themselves, pip and uv pool indexes differently, take an outage for an older version, and need the logins.
Behind the gateway both see the same files, every failure is ours to report, and no secret reaches a child process.
"""

import contextlib
import functools
import io
import json
import os
import queue
import shutil
import socketserver
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelproof.engines.engine import EngineFailed
from wheelproof.engines.view import IndexView
from wheelproof.index.store import Mismatch
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.pins import LocalPackage, parse_requirement
from wheelproof.model.releases import IndexFile
from wheelproof.model.targets import Target
from wheelproof.system.excerpts import one_line
from wheelproof.system.threads import in_context

_JSON = "application/vnd.pypi.simple.v1+json"
_BYTES = "application/octet-stream"


class Gateway:
    """Serves one view to one engine process. `host` is given when builds would run under another target."""

    def __init__(self, view: IndexView, host: Target | None = None) -> None:
        self.view, self._host = view, host
        self.failures: list[Exception] = []
        self._files: dict[str, IndexFile] = {}
        self._token = os.urandom(16).hex()  # other users of the machine must not read a private index through us
        self._ahead: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._announced: set[str] = set()
        self._is_open = True

    @contextlib.contextmanager
    def serving(self) -> Iterator[str]:
        """Yields the index's URL. A failure behind the gateway is raised at the end, whatever the engine made of it."""
        server = _Server(("127.0.0.1", 0), _Handler)
        server.answer = in_context(self._answer)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        readers = [threading.Thread(target=in_context(self._read_ahead), daemon=True) for _ in range(6)]
        for reader in readers:
            reader.start()
        address = f"http://127.0.0.1:{server.server_address[1]}/{self._token}"
        try:
            yield f"{address}/simple"
        except EngineFailed as failure:  # the address means nothing to the user, and differs between targets
            raise EngineFailed(str(failure).replace(address, "INDEX")) from None
        finally:
            self._is_open = False
            for _ in readers:
                self._ahead.put(None)
            threading.Thread(target=server.stop, daemon=True).start()
            if self.failures:
                raise self.failures[0] from None

    def expect(self, names: Iterable[str]) -> None:
        """Fetch pages ahead of pip, which asks for one at a time."""
        for name in set(names) - self._announced - self.view.local_packages.keys():
            self._announced.add(name)
            self._ahead.put(name)

    def _read_ahead(self) -> None:
        while (name := self._ahead.get()) and self._is_open:
            with contextlib.suppress(Exception):  # remembered, and raised if the engine does ask
                self.view.index.project(name)

    def _answer(self, path: str) -> tuple[str, bytes | Path] | None:
        token, kind, name, filename = [*map(unquote, path.strip("/").split("/")), "", "", ""][:4]
        name = canonicalize_name(name)
        if token != self._token or not name.replace("-", "").isalnum():
            return None
        try:
            if wheel := self.view.local_packages.get(name):
                return self._provided(wheel, kind, filename)
            if kind == "simple":
                return self._page(name)
            if file := self._files.get(filename):
                return _BYTES, self.view.index.store.path(file)
            if file := self._files.get(filename.removesuffix(".metadata")):
                return _BYTES, self._metadata(file)
        except Mismatch as mismatch:
            self.failures.append(Defect(Rule.HASH_MISMATCH.at(None, str(mismatch), package=name)))
        except Exception as error:  # raised again by `serving`, in the thread that runs the engine
            self.failures.append(error)
        return None

    def _page(self, name: str) -> tuple[str, bytes]:
        offered = self.view.offered(name)
        files = {self._alias(file): file for file in offered}
        if self._host:
            files |= {file.filename: file for file in self.view.for_builds(name, offered, self._host)}
        self._files.update(files)
        return _page(name, [_entry(name, alias, f.is_wheel, f.requires_python, f.yanked) for alias, f in files.items()])

    def _alias(self, file: IndexFile) -> str:
        """uv takes the free-threaded ABI from its interpreter, not the target. Where they differ, show it no ABI."""
        if file.is_wheel and self._host and self._host.python.free_threaded != self.view.target.python.free_threaded:
            return file.filename.replace(file.kind, f"py3-none-{file.kind.rpartition('-')[2]}")
        return file.filename

    def _metadata(self, file: IndexFile) -> bytes:
        view = self.view
        found = view.index.store.metadata(file)
        reason = found.fault
        if not view.target.python.satisfies(found.requires_python):
            reason = f"requires Python {one_line(found.requires_python or '', 80)}"
        if reason and file.version:
            view.rejected[file.name, file.version] = reason
            # Both engines pass over a release for this, where uv ignores a cap and would stop at bad metadata.
            return self._spelled(file.name, str(file.version), (), (), ">=99")
        requirements = map(parse_requirement, found.requires)
        self.expect(
            requirement.name
            for requirement in requirements
            if view.target.matches(requirement.marker) and not requirement.archive
        )
        return self._spelled(found.name, found.version, found.requires, found.extras, found.requires_python)

    def _provided(self, wheel: LocalPackage, kind: str, filename: str) -> tuple[str, bytes | Path]:
        """A wheel under test hides its namesakes on the index, so that a downstream project resolves against it."""
        stem = f"{wheel.name.replace('-', '_')}-{wheel.version or 0}"
        if kind == "simple":
            return _page(wheel.name, [_entry(wheel.name, f"{stem}-py3-none-any.whl", True)])
        metadata = self._spelled(wheel.name, str(wheel.version or 0), wheel.requires, wheel.extras, None)
        if filename.endswith(".metadata") or wheel.path:
            return _BYTES, wheel.path if wheel.path and filename.endswith(".whl") else metadata
        with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
            archive.writestr(f"{stem}.dist-info/METADATA", metadata)
            archive.writestr(
                f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            archive.writestr(f"{stem}.dist-info/RECORD", "")
        return _BYTES, data.getvalue()

    def _spelled(
        self, name: str, version: str, requires: Iterable[str], extras: Iterable[str], requires_python: str | None
    ) -> bytes:
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Python: {requires_python}"] if requires_python and _is_specifier(requires_python) else []
        lines += (f"Provides-Extra: {extra}" for extra in extras)
        for text in requires:
            requirement = parse_requirement(text)
            if (wheel := self.view.local_packages.get(requirement.name)) and requirement.allows(wheel.version):
                text = requirement.bare + (
                    f" ; {requirement.marker}" if requirement.marker else ""
                )  # its version may be unknown
            lines.append(f"Requires-Dist: {text}")
        return "\n".join([*lines, ""]).encode()


def _entry(
    name: str, filename: str, is_wheel: bool, requires_python: str | None = None, yanked: str | None = None
) -> dict[str, object]:
    return {
        "filename": filename,
        "url": f"../../files/{name}/{quote(filename)}",
        "hashes": {},
        "requires-python": requires_python if requires_python and _is_specifier(requires_python) else None,
        "core-metadata": is_wheel,
        "yanked": yanked is not None,
    }


@functools.cache
def _is_specifier(text: str) -> bool:
    """uv repairs some invalid ones and then obeys them, where pip ignores them."""
    try:
        SpecifierSet(text)
    except InvalidSpecifier:
        return False
    return True


def _page(name: str, files: list[dict[str, object]]) -> tuple[str, bytes]:
    return _JSON, json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 128
    answer: Callable[[str], tuple[str, bytes | Path] | None]

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    """Just the HTTP/1.1 that pip and uv speak. http.server would take several times the CPU for each request."""

    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(OSError, ValueError):  # the engine hung up
            while line := self.rfile.readline(8192):
                method, path, _ = line.decode().split()
                while self.rfile.readline(8192).strip():
                    pass
                found = self.server.answer(path)
                kind, body = found or (_BYTES, b"")
                size = len(body) if isinstance(body, bytes) else body.stat().st_size
                head = f"HTTP/1.1 {'200 OK' if found else '404 Not Found'}\r\nCache-Control: no-store\r\n"
                self.wfile.write(f"{head}Content-Type: {kind}\r\nContent-Length: {size}\r\n\r\n".encode())
                if method == "GET":
                    with io.BytesIO(body) if isinstance(body, bytes) else body.open("rb") as stream:
                        shutil.copyfileobj(stream, self.wfile)
