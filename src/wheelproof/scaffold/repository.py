"""The git repository that holds a project: its root and its default branch."""

from dataclasses import dataclass
from pathlib import Path

from wheelproof.model.errors import Unavailable
from wheelproof.system.process import Runner

_TIMEOUT_SECONDS = 60
_USUAL_BRANCHES = ("main", "master", "trunk")


@dataclass(frozen=True)
class Repository:
    root: Path
    default_branch: str = "main"
    exists: bool = True  # if not, the project's folder stands in


def repository_of(folder: Path, runner: Runner) -> Repository:
    """The repository of a project's folder. One further up that ignores the folder is not the project's."""
    root = next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
    git = _Git(runner, folder)
    if root is None or (root != folder and git.ask("check-ignore", ".")):
        return Repository(folder, exists=False)
    return Repository(root, _remote_default(git) or _local_default(git))


@dataclass(frozen=True)
class _Git:
    runner: Runner
    folder: Path

    def ask(self, *words: str) -> str:
        """git's answer, which is empty if it has none or is not installed."""
        try:
            finished = self.runner.run(["git", *words], timeout=_TIMEOUT_SECONDS, cwd=self.folder)
        except Unavailable:
            return ""
        if finished.status != 0:
            return ""
        return finished.stdout.strip()


def _remote_default(git: _Git) -> str:
    """The branch that a clone recorded as its remote's default."""
    for remote in dict.fromkeys(["origin", *git.ask("remote").split()]):
        prefix = f"refs/remotes/{remote}/"
        if head := git.ask("symbolic-ref", "--quiet", f"{prefix}HEAD"):
            return head.removeprefix(prefix)
    return ""


def _local_default(git: _Git) -> str:
    """A branch with a usual name comes before the current one, which may be for a feature."""
    current = git.ask("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
    if current in _USUAL_BRANCHES:
        return current
    branches = git.ask("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/remotes/origin").split()
    for name in _USUAL_BRANCHES:
        if name in branches or f"origin/{name}" in branches:
            return name
    return current or _USUAL_BRANCHES[0]
