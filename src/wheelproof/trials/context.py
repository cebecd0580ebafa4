"""What every trial of a run works with."""

from dataclasses import dataclass
from pathlib import Path

from wheelproof.engines.selection import Engines
from wheelproof.formats.lockfile import read_lock
from wheelproof.index.builtin import on_configured_index
from wheelproof.index.indexes import Indexes
from wheelproof.model.locks import Lock
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.process import Runner


@dataclass(frozen=True)
class TrialContext:
    project: Project
    indexes: Indexes
    engines: Engines
    runner: Runner
    jobs: int

    @property
    def settings(self) -> Settings:
        return self.project.settings

    def read_lock(self, path: Path) -> Lock:
        """Read a lock to install from."""
        return on_configured_index(read_lock(path, self.project.reader))
