"""A package index on loopback. Attributes choose its dialect, and `intercept` makes it misbehave."""

import contextlib
import hashlib
import json
import ssl
import tempfile
import threading
import time
from base64 import b64encode
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit


class Server:
    def __init__(self, authority=None):
        """With a trustme authority, it serves HTTPS under a certificate from that authority."""
        self.projects = {}
        self.form = "json"  # or html
        self.algorithm = "sha256"  # or md5, or None
        self.sidecars = self.ranges = True
        self.etags = False
        self.password = None  # for the user `ci`
        self.delay = 0
        self.statuses = {}
        self.documents = {}  # more paths, with their bodies
        self.intercept = lambda request: False  # returns true if it has answered
        self.requests = []  # each has path, headers, status and size
        self._http = _Listener(("127.0.0.1", 0), _Request)
        self._http.owner = self
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        if authority:
            self._http.socket = _tls_context(authority).wrap_socket(self._http.socket, server_side=True)
            self.origin = f"https://localhost:{self._http.server_port}"
        self.url = f"{self.origin}/simple"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def publish(self, *packages):
        for package in packages:
            self.projects.setdefault(package.project, []).append(package)
        return packages[0] if len(packages) == 1 else packages

    def url_with(self, password):
        return self.url.replace("://", f"://ci:{password}@")

    def file_url(self, package):
        return f"{self.origin}/files/{package.project}/{quote(package.filename)}"

    def fail_with(self, status, body=b"", **headers):
        self.intercept = lambda request: request.send(status, body, headers)

    def page(self, project):
        files = []
        for package in self.projects[project]:
            has_sidecar = self.sidecars and package.filename.endswith(".whl")
            files.append(
                {
                    "filename": package.filename,
                    "url": f"../../files/{project}/{quote(package.filename)}",
                    "hashes": {self.algorithm: package.digest(self.algorithm)} if self.algorithm else {},
                    "requires-python": package.python,
                    "yanked": package.yanked is not None and (package.yanked or True),
                    "core-metadata": has_sidecar and {"sha256": hashlib.sha256(package.metadata).hexdigest()},
                    "size": len(package.content),
                    "upload-time": package.uploaded,
                }
            )
        status = self.statuses.get(project, "active")
        if self.form == "json":
            page = {"meta": {"api-version": "1.4"}, "name": project, "project-status": {"status": status}}
            return json.dumps({**page, "files": files}).encode(), "application/vnd.pypi.simple.v1+json"
        links = "".join(map(_anchor, files))
        head = f'<head><meta name="pypi:project-status" content="{status}"></head>'
        return f"<html>{head}<body><h1>Links for {project}</h1>\n{links}</body></html>".encode(), "text/html"


def _tls_context(authority):
    """The certificate has a name and comes with its root: Wine matches no IP address, and passes a rootless chain."""
    certificate = authority.issue_cert("localhost")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.pem")
        path.write_bytes(certificate.private_key_and_cert_chain_pem.bytes() + authority.cert_pem.bytes())
        context.load_cert_chain(path)
    return context


def _anchor(file):
    href = file["url"] + "".join(f"#{algorithm}={digits}" for algorithm, digits in file["hashes"].items())
    more = f' data-requires-python="{escape(file["requires-python"])}"' if file["requires-python"] else ""
    more += ' data-core-metadata="true"' if file["core-metadata"] else ""
    more += f' data-yanked="{"" if file["yanked"] is True else escape(file["yanked"])}"' if file["yanked"] else ""
    return f'<a href="{href}"{more}>{file["filename"]}</a>\n'


class _Listener(ThreadingHTTPServer):
    request_queue_size = 200


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *arguments):
        pass

    def send(self, status, body=b"", headers=None):
        self.seen.update(status=status, size=len(body))
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")
        return True

    def raw(self, *pieces, pause=0):
        """Write bytes as they are, then hang up."""
        self.close_connection = True
        for piece in pieces:
            self.wfile.write(piece)
            time.sleep(pause)
        return True

    def do_GET(self):
        index, path = self.server.owner, unquote(urlsplit(self.path).path)
        self.seen = {"path": path, "url": self.path, "headers": self.headers, "size": 0}
        index.requests.append(self.seen)
        time.sleep(index.delay)
        expected = "Basic " + b64encode(f"ci:{index.password}".encode()).decode()
        if index.intercept(self):
            return True
        if index.password and self.headers["Authorization"] != expected:
            return self.send(401)
        if path in index.documents:
            return self.send(200, index.documents[path])
        _, area, project, name = [*path.split("/"), "", ""][:4]
        if area == "simple" and project in index.projects:
            body, kind = index.page(project)
            tag = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'} if index.etags else {}
            is_unchanged = tag and self.headers["If-None-Match"] == tag["ETag"]
            return self.send(304) if is_unchanged else self.send(200, body, {"Content-Type": kind, **tag})
        for package in index.projects.get(project, ()):
            if name == f"{package.filename}.metadata" and index.sidecars:
                return self.send(200, package.metadata)
            if name == package.filename:
                return self._file(package.served or package.content, index.ranges)
        return self.send(404)

    do_HEAD = do_GET

    def _file(self, content, ranges):
        if not (ranges and self.headers["Range"]):
            return self.send(200, content)
        first, last = self.headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(content) - int(last))
        part = content[start : int(last) + 1 if first and last else None]
        return self.send(206, part, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(content)}"})
