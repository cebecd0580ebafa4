"""What the probe is asked to do, and what came of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from wheelproof.trials.failures import Failure, Frame


class TaskKind(Enum):
    """The values are the probe's words for them."""

    IMPORT = "import"
    SCRIPT = "script"  # load an entry point as a launcher does
    PLUGIN = "plugin"  # load one as importlib.metadata does
    CONFIRM = "confirm"  # try an import that the source suggests is missing
    EXPORTS = "exports"  # take each name in __all__ that the module makes on demand


@dataclass(eq=False)
class Task:
    """Import `module`, and take `name` from it. `children` run only if this passes, and start from its state."""

    kind: TaskKind
    module: str
    name: str = ""
    before: list[str] = field(default_factory=list)  # imported first, whatever comes of it
    is_core: bool = False
    opening: list[str] = field(default_factory=list)  # what the module imports before it does anything else
    children: list["Task"] = field(default_factory=list)


class Connection(NamedTuple):
    """An attempt to use the network, which the probe refused."""

    task: Task
    address: str
    frames: list[Frame]


@dataclass
class Outcomes:
    """What came of each task. One that is in neither `passed` nor `failed` was inside a package that failed."""

    passed: set[Task] = field(default_factory=set)
    failed: dict[Task, Failure] = field(default_factory=dict)
    loaded: set[str] = field(default_factory=set)  # by importing the core
    connections: list[Connection] = field(default_factory=list)

    def is_settled(self, task: Task) -> bool:
        return task in self.passed or task in self.failed


def flattened(tasks: Iterable[Task]) -> Iterator[Task]:
    for task in tasks:
        yield task
        yield from flattened(task.children)
