"""Wheels and sdists, made in memory."""

import hashlib
import importlib.metadata
import io
import tarfile
import zipfile
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from functools import cache

from packaging.requirements import Requirement


@dataclass
class Package:
    """One file on an index. Tests change `yanked`, `uploaded` and `served` after it is published."""

    project: str
    version: str
    filename: str
    content: bytes
    metadata: bytes
    python: str | None = None
    yanked: str | None = None
    uploaded: str | None = "2023-03-01T12:00:00Z"
    served: bytes | None = None

    def digest(self, algorithm="sha256"):
        return hashlib.new(algorithm, self.content).hexdigest()


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode()


def _core_metadata(project, version, needs, python, extras, spec="2.3"):
    fields = [("Metadata-Version", spec), ("Name", project), ("Version", version), ("Requires-Python", python)]
    fields += [("Provides-Extra", extra) for extra in extras] + [("Requires-Dist", need) for need in needs]
    return "".join(f"{key}: {value}\n" for key, value in fields if value).encode()


def wheel(project, version="1.0", needs=(), *, files=None, tag="py3-none-any", python=None, extras=(), **more):
    """`entry_points` is that file's text. `tamper` changes the members after RECORD is made; None removes one."""
    module = project.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = _core_metadata(project, version, needs, python, extras)
    members = {f"{module}/__init__.py": f"version = {version!r}\n"} if files is None else dict(files)
    members.setdefault(f"{info}/METADATA", metadata)
    members.setdefault(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
    if "entry_points" in more:
        members[f"{info}/entry_points.txt"] = more.pop("entry_points")
    record = ""
    for name, body in members.items():
        digest = urlsafe_b64encode(hashlib.sha256(_bytes(body)).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(_bytes(body))}\n"
    members |= {f"{info}/RECORD": f"{record}{info}/RECORD,,\n", **more.pop("tamper", {})}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, body in members.items():
            if body is not None:
                archive.writestr(zipfile.ZipInfo(name), body, zipfile.ZIP_DEFLATED)
    return Package(project, version, f"{module}-{version}-{tag}.whl", buffer.getvalue(), metadata, python, **more)


def source_tree(built, build_needs=()):
    """A project whose own backend hands out a ready wheel, so that building it needs no published tool."""
    stem = built.filename.split("-py3")[0]
    backend = f"""
import shutil, tarfile
{"".join(f"import {name}; " for name in build_needs)}
def build_wheel(folder, config_settings=None, metadata_directory=None):
    shutil.copy("ready.zip", folder + "/{built.filename}")
    return "{built.filename}"
def build_sdist(folder, config_settings=None):
    with tarfile.open(folder + "/{stem}.tar.gz", "w:gz") as tar:
        for name in ("PKG-INFO", "pyproject.toml", "own_backend.py", "ready.zip"):
            tar.add(name, "{stem}/" + name)
    return "{stem}.tar.gz"
"""
    system = f'[build-system]\nrequires = {list(build_needs)}\nbuild-backend = "own_backend"\nbackend-path = ["."]\n'
    return {"PKG-INFO": built.metadata, "pyproject.toml": system, "own_backend.py": backend, "ready.zip": built.content}


def sdist(project, version="1.0", needs=(), *, static=True, build_needs=(), **more):
    """Without `static`, only a build tells its dependencies."""
    stem = f"{project.replace('-', '_')}-{version}"
    metadata = _core_metadata(project, version, needs if static else (), None, (), "2.3" if static else "1.1")
    members = {**source_tree(wheel(project, version, needs), build_needs), "PKG-INFO": metadata}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, body in members.items():
            header = tarfile.TarInfo(f"{stem}/{name}")
            header.size = len(_bytes(body))
            archive.addfile(header, io.BytesIO(_bytes(body)))
    return Package(project, version, f"{stem}.tar.gz", buffer.getvalue(), metadata, **more)


def entry(*packages, head=None, extra_hash=None):
    """A lock's entry for these files of one release."""
    digests = [package.digest() for package in packages] + ([extra_hash] if extra_hash else [])
    head = head or f"{packages[0].project}=={packages[0].version}"
    return head + "".join(f" \\\n    --hash=sha256:{digest}" for digest in digests) + "\n"


def app(source="", needs=(), **options):
    return wheel("app", needs=needs, files={"app/__init__.py": source}, **options)


@cache
def repacked(name):
    """An installed project and those that it needs, as wheels again, so that the real pytest is on the index."""
    found = importlib.metadata.distribution(name)
    files = {str(path): path.read_binary() for path in found.files if path.suffix == ".py" and ".." not in path.parts}
    needs = [
        need.name.lower()
        for need in map(Requirement, found.requires or ())
        if not need.marker or need.marker.evaluate()
    ]
    return [wheel(name, found.version, needs, files=files), *(package for need in needs for package in repacked(need))]


WORKSPACE = '[tool.uv.workspace]\nmembers = ["packages/*"]\n'


def write_member(project, name, needs=(), *, code="", tools=()):
    files = source_tree(wheel(name, needs=needs, files={f"{name}/__init__.py": code}), tools)
    files["pyproject.toml"] += f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = {list(needs)}\n'
    for path, content in files.items():
        project.write(f"packages/{name}/{path}", content)
