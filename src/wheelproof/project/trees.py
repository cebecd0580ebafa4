"""Reading and building the projects in folders and git repositories. What a commit depends on is cached."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from urllib.parse import unquote

from wheelproof.formats.metadata import parse_version
from wheelproof.formats.pyproject import read_project
from wheelproof.index.pool import Indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.locks import LocalPackage, Option
from wheelproof.model.origins import FolderOrigin, GitOrigin, GitRequest, request_of, why_refused
from wheelproof.model.pins import Requirement
from wheelproof.model.targets import Host, Target
from wheelproof.project.building import backend_package, build_member
from wheelproof.project.workspace import find_workspace
from wheelproof.resolver.protocol import ResolverFailed
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.resolver.view import IndexView
from wheelproof.system.files import shown
from wheelproof.system.git import Repositories
from wheelproof.system.secrets import redact
from wheelproof.system.threads import Once

_CACHE_KIND = "commits"


class Trees:
    """The SourceTrees of one run. `resolvers` is called only for a build, so that a check need not import them."""

    def __init__(self, repositories: Repositories, indexes: Indexes, resolvers: Callable[[], Resolvers], host: Host):
        self._repositories = repositories
        self._indexes = indexes
        self._resolvers = resolvers
        self._host = host
        self._once = Once()

    def commit_for(self, requirement: Requirement) -> str:
        request = self._request(requirement)
        commit = self._repositories.commit_of(request.address, request.revision)
        if not commit:
            message = f"{request.address} has no branch, tag or commit {request.revision or 'HEAD'}"
            raise Defect(Rule.COMMIT_MISSING.at(requirement, redact(message), "name a revision that it has"))
        return commit

    def require_commit(self, requirement: Requirement) -> None:
        request = self._request(requirement)
        if not self._repositories.has(request.address, request.revision):
            raise Defect(_gone(requirement, request))

    def package(self, requirement: Requirement, options: Sequence[Option], *, may_build: bool) -> LocalPackage | None:
        def read() -> LocalPackage | None:
            return self._read(requirement, options, may_build=may_build)

        if isinstance(requirement.origin, FolderOrigin):
            return self._once((requirement.origin.path, may_build), read)
        key = str(self._request(requirement))
        cache = self._indexes.client.cache
        if kept := cache.read(_CACHE_KIND, key):
            return _decoded(kept)
        package = self._once((key, may_build), read)
        if package and not any(map(_has_login, package.requires)):
            cache.write(_CACHE_KIND, key, _encoded(package))
        return package

    def wheel(self, requirement: Requirement, options: Sequence[Option], target: Target) -> Path:
        key = (requirement.origin, target.python)
        return self._once(key, lambda: self._build(requirement, options, target))

    def _request(self, requirement: Requirement) -> GitRequest:
        """Everything on its way to git passes through here."""
        origin = requirement.origin
        assert isinstance(origin, GitOrigin)
        if reason := why_refused(origin):
            raise UsageError(redact(f"{requirement.place or requirement.name}: {origin.written} is refused: {reason}"))
        self._repositories.remember_login(origin.url)
        return request_of(origin)

    def folder(self, requirement: Requirement) -> Path:
        if isinstance(requirement.origin, FolderOrigin):
            return Path(requirement.origin.path)
        request = self._request(requirement)
        checkout = self._repositories.checkout(request.address, request.revision)
        if not checkout:
            raise Defect(_gone(requirement, request))
        folder = checkout / unquote(request.subdirectory)
        for path in (folder, folder / "pyproject.toml", folder / "setup.py"):
            if not path.resolve().is_relative_to(checkout.resolve()):
                raise UsageError(redact(f"{requirement.place}: {request} is refused: a link leaves the repository"))
        return folder

    def _read(self, requirement: Requirement, options: Sequence[Option], *, may_build: bool) -> LocalPackage | None:
        folder = self.folder(requirement)
        pyproject = folder / "pyproject.toml"
        if not pyproject.is_file() and not (folder / "setup.py").is_file():
            message = f"{_label(requirement)} has no pyproject.toml or setup.py"
            raise Defect(Rule.NOT_FOUND.at(requirement, message, "name the folder that holds the project"))
        if package := read_project(pyproject):
            return package
        if not may_build:
            return None

        self._require_allowed(requirement, options)
        view = IndexView(self._indexes.pool(options), self._host.target(self._host.python))
        return backend_package(self._resolvers(), view, folder, requirement.place, options)

    def _build(self, requirement: Requirement, options: Sequence[Option], target: Target) -> Path:
        self._require_allowed(requirement, options)
        resolvers = self._resolvers()
        python = sys.executable
        if found := resolvers.interpreter(target.python):
            python = found.executable
        folder = self.folder(requirement)
        tools: AbstractContextManager[IndexView] = contextlib.nullcontext(
            IndexView(self._indexes.pool(options), target)
        )
        if resolvers.build_lock:
            tools = resolvers.build_lock.for_project(target.python, folder, options)
        try:
            with tools as view:
                if isinstance(requirement.origin, FolderOrigin) and find_workspace(folder):
                    return build_member(resolvers, view, folder, python)
                return resolvers.build_one(view, folder, "wheel", python)
        except ResolverFailed as failure:
            message = f"{requirement.name} does not build from {_label(requirement)}:\n{failure}"
            raise Defect(Rule.BUILD_FAILED.at(requirement, message)) from None

    def _require_allowed(self, requirement: Requirement, options: Sequence[Option]) -> None:
        is_allowed = self._indexes.pool(options).policy.binary.allows(requirement.name, wheel=False)
        if isinstance(requirement.origin, GitOrigin) and not is_allowed:
            raise Defect(forbidden_repository(requirement))


def forbidden_repository(requirement: Requirement) -> Finding:
    """The finding for a git requirement where only wheels are allowed."""
    message = f"{_label(requirement)} has to be built, which --only-binary rules out"
    hint = f"require a wheel, or allow the build with `--no-binary {requirement.name or 'NAME'}`"
    return Rule.NO_INSTALLABLE_FILE.at(requirement, message, hint)


def _label(requirement: Requirement) -> str:
    origin = requirement.origin
    if isinstance(origin, FolderOrigin):
        return shown(Path(origin.path))
    assert isinstance(origin, GitOrigin)
    return redact(str(request_of(origin)))


def _gone(requirement: Requirement, request: GitRequest) -> Finding:
    message = f"{request.address} has no branch or tag that leads to the commit {request.revision}"
    hint = Rule.COMMIT_MISSING.fix.naming(requirement.name)
    return Rule.COMMIT_MISSING.at(requirement, redact(message), hint)


def _has_login(text: str) -> bool:
    text = text.replace("ssh://git@", "ssh://")  # the usual account, which is no secret
    return redact(text) != text


def _encoded(package: LocalPackage) -> bytes:
    fields = {
        "name": package.name,
        "version": str(package.version or ""),
        "requires": package.requires,
        "extras": sorted(package.extras),
        "requires_python": package.requires_python,
    }
    return json.dumps(fields).encode()


def _decoded(data: bytes) -> LocalPackage:
    fields = json.loads(data)
    return LocalPackage(
        name=fields["name"],
        version=parse_version(fields["version"]),
        requires=tuple(fields["requires"]),
        extras=frozenset(fields["extras"]),
        requires_python=fields["requires_python"],
    )
