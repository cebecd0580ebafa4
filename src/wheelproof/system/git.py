"""Asking git about the project's history and other people's repositories. It never prompts, and stores no login."""

import os
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.origins import TRANSPORTS, address_of, is_commit
from wheelproof.system.process import Finished, Runner
from wheelproof.system.secrets import keep_secret, last_lines, redact, secrets_in
from wheelproof.system.threads import Once

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RevisionPath:
    """git's `REV:path`."""

    revision: str
    path: str

    def __str__(self) -> str:
        return f"{self.revision}:{self.path}"


def revision_path(name: str) -> RevisionPath | None:
    """Parse `REV:path`. None for the name of a plain file, and for one that git would take as an option."""
    revision, colon, path = name.partition(":")
    drive, _ = os.path.splitdrive(name)
    if not colon or drive or name.startswith("-") or os.path.exists(name):
        return None
    return RevisionPath(revision, path)


def locate(runner: Runner, file: RevisionPath) -> RevisionPath:
    """The spelling under which git has the file: from the current folder if it is there, else from the top."""
    from_here = RevisionPath(file.revision, f"./{file.path}")
    if _cat_file(runner, from_here).status == 0:
        return from_here
    return file


def read_blob(runner: Runner, file: RevisionPath) -> bytes:
    """The file's content. Raises UsageError if the revision does not have it."""
    finished = _cat_file(runner, file)
    if finished.status != 0:
        raise UsageError(f"cannot read {file}: {last_lines(finished.stderr, 1)}")
    return finished.data


def _cat_file(runner: Runner, file: RevisionPath) -> Finished:
    command = ["git", "cat-file", "blob", str(file)]
    return runner.run(command, timeout=_TIMEOUT_SECONDS, cwd=Path.cwd(), confidential=True)


_FETCH_TIMEOUT_SECONDS = 900
_SHORT_COMMIT = re.compile(r"[0-9a-fA-F]{7,40}")
_LISTED_REFERENCE = re.compile(r"(?m)^(\w+)\t(\S+)")  # a line of `git ls-remote`
_CREDENTIAL_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$REPOSITORY_USER" "$REPOSITORY_PASSWORD"; }; f"""
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
# A hook gets these from git, and they would turn every command on the user's own repository.
_OF_ANOTHER_REPOSITORY = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
)  # fmt: skip


class Repositories:
    """The repositories of one run, each cloned at most once. Addresses and revisions have passed `why_refused`.

    Each method raises Unavailable if the repository cannot be reached.
    """

    def __init__(self, runner: Runner, *, offline: bool) -> None:
        self._runner = runner
        self._offline = offline
        self._logins: dict[str, tuple[str, str]] = {}
        self._once = Once()
        self._checking_out = threading.Lock()

    def remember_login(self, url: str) -> None:
        """Keep the login in an input's URL, since a VCS lock has the same URL without it."""
        for secret in secrets_in(url):
            keep_secret(secret)
        parts = urlsplit(url.removeprefix("git+"))
        if parts.scheme in ("http", "https") and parts.username is not None:
            self._logins[address_of(url)] = (unquote(parts.username), unquote(parts.password or ""))

    def commit_of(self, address: str, revision: str) -> str | None:
        """The commit that a revision names now, or None. As in pip, a branch comes before a tag."""
        if is_commit(revision):
            return revision
        references = self._references(address)
        for candidate in _reference_names(revision or "HEAD"):
            if candidate in references:
                return references[candidate]
        if _SHORT_COMMIT.fullmatch(revision):
            return self._find(address, revision)
        return None

    def has(self, address: str, commit: str) -> bool:
        """Whether a reference leads to the commit. A server may delete any other commit at any time."""
        return commit in self._references(address).values() or self._find(address, commit) == commit

    def checkout(self, address: str, commit: str) -> Path | None:
        """A new folder with the commit's files and submodules. None if the repository lacks the commit."""
        if self._find(address, commit) != commit:
            return None
        folder = self._runner.folder("checkout")
        with self._checking_out:
            self._require(address, "worktree", "add", "--detach", "--", folder, commit, cwd=self._clone(address))
            if (folder / ".gitmodules").exists():
                self._require(address, "submodule", "update", "--init", "--recursive", cwd=folder)
        return folder

    def _references(self, address: str) -> dict[str, str]:
        def ask() -> dict[str, str]:
            listing = self._require(address, "ls-remote", "--", address).stdout
            return {name: commit for commit, name in _LISTED_REFERENCE.findall(listing)}

        return self._once(("references", address), ask)

    def _clone(self, address: str) -> Path:
        def clone() -> Path:
            folder = self._runner.folder("clone")
            self._require(address, "clone", "--quiet", "--no-checkout", "--origin=origin", "--", address, folder)
            return folder

        return self._once(("clone", address), clone)

    def _find(self, address: str, name: str) -> str | None:
        """A commit's full name. References that a clone leaves out, such as pull requests, are fetched if need be."""
        clone = self._clone(address)
        look_up = ("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        found = self._git(address, *look_up, cwd=clone)
        if found.status:
            fetch = ("fetch", "--quiet", "--", "origin", "+refs/*:refs/every/*")
            self._once(("fetch", address), lambda: self._require(address, *fetch, cwd=clone))
            found = self._git(address, *look_up, cwd=clone)
        return found.stdout.strip() or None

    def _require(self, address: str, *arguments: str | Path, cwd: Path | None = None) -> Finished:
        finished = self._git(address, *arguments, cwd=cwd)
        if finished.status:
            cause = " ".join(last_lines(finished.stderr, 5).split())
            raise Unavailable(redact(f"git cannot read {address}: {cause}"))
        return finished

    def _git(self, address: str, *arguments: str | Path, cwd: Path | None) -> Finished:
        if self._offline and not address.startswith("file:"):
            raise Unavailable(redact(f"{address}: the answer is not in the cache, and --offline forbids a request"))
        finished = self._runner.run(
            ["git", "-c", f"core.hooksPath={os.devnull}", *arguments],
            timeout=_FETCH_TIMEOUT_SECONDS,
            env=self._environment(address),
            without=_OF_ANOTHER_REPOSITORY,
            cwd=cwd,
            confidential=True,
        )
        if finished.timed_out:
            raise Unavailable(redact(f"git did not finish with {address} in {_FETCH_TIMEOUT_SECONDS} s"))
        return finished

    def _environment(self, address: str) -> dict[str, str]:
        transports = set(TRANSPORTS)
        if not address.startswith("file:"):
            transports.remove("file")  # so that a remote repository's submodule cannot name one on this machine
        environment = {**_NO_PROMPTS, "GIT_ALLOW_PROTOCOL": ":".join(sorted(transports))}
        if login := self._logins.get(address):
            environment.update(_login_environment(address, *login))
        return environment


def _reference_names(name: str) -> list[str]:
    """The references that a name may stand for, best first. `^{}` lists the commit behind an annotated tag."""
    tag = f"refs/tags/{name}"
    return [f"refs/heads/{name}", tag + "^{}", tag, name + "^{}", name]


def _inherited_config_count() -> int:
    """How many settings the user already gives git through GIT_CONFIG_KEY_n."""
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    if count.isdecimal():
        return int(count)
    return 0


def _login_environment(address: str, user: str, password: str) -> dict[str, str]:
    """Offer the login to this host alone. The user's own helpers are turned off, since they would store it."""
    parts = urlsplit(address)
    key = f"credential.{parts.scheme}://{parts.netloc}.helper"
    first = _inherited_config_count()
    environment = {"REPOSITORY_USER": user, "REPOSITORY_PASSWORD": password, "GIT_CONFIG_COUNT": str(first + 2)}
    for number, helper in enumerate(("", _CREDENTIAL_HELPER), first):
        environment[f"GIT_CONFIG_KEY_{number}"] = key
        environment[f"GIT_CONFIG_VALUE_{number}"] = helper
    return environment
