"""What every trial of a run works with."""

from dataclasses import dataclass
from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.index.pool import Indexes
from wheelproof.index.sources import on_configured_index
from wheelproof.model.locks import Lock
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.system.process import Runner


@dataclass(frozen=True)
class TrialContext:
    project: Project
    indexes: Indexes
    resolvers: Resolvers
    runner: Runner
    jobs: int

    @property
    def settings(self) -> Settings:
        return self.project.settings

    def read_lock(self, path: Path) -> Lock:
        """Read a lock to install from."""
        return on_configured_index(read_lock(path, self.project.reader))
