"""What every trial of a run works with."""

from dataclasses import dataclass

from wheelproof.engines.selection import Engines
from wheelproof.index.indexes import Indexes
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
