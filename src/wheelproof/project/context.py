"""What all the steps and checks of one run work with."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from wheelproof.index.pool import Indexes
from wheelproof.model.errors import Unavailable
from wheelproof.model.results import Result
from wheelproof.model.targets import OLDEST_MINOR, Host, Python
from wheelproof.project.layout import Layout
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.report.collector import Collector
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.process import Runner
from wheelproof.system.threads import Once

P = ParamSpec("P")
T = TypeVar("T")
_MINORS_AHEAD = 5  # how far past the running Python to look for an interpreter


@dataclass
class Context:
    project: Project
    indexes: Indexes
    resolvers: Resolvers
    runner: Runner
    collector: Collector
    jobs: int
    once: Once = field(default_factory=Once)

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @property
    def layout(self) -> Layout:
        return self.project.layout

    @property
    def host(self) -> Host:
        return self.project.host

    def step(self, name: str, subject: str | None = None, targets: Iterable[object] = ()) -> Result:
        """Record a step, for the caller to fill in."""
        return self.collector.step(name, subject, targets)

    def note(self, text: str) -> None:
        self.collector.notes.append(text)

    def interpreters(self, pythons: Iterable[Python], requires_python: str | None) -> Iterator[Interpreter]:
        """Those of these Pythons that this machine has and Requires-Python allows. Each is looked for when needed."""
        for python in pythons:
            if not python.satisfies(requires_python):
                continue
            interpreter = self.resolvers.interpreter(python)
            if interpreter and interpreter.python.satisfies(requires_python):
                yield interpreter

    def interpreter(self, requires_python: str | None, preferred: Sequence[Python] = ()) -> Interpreter:
        """The allowed interpreter nearest to the running one, a preferred one first. Raises Unavailable if none."""
        running = self.host.python

        def distance(python: Python) -> tuple[int, bool]:
            return abs(python.minor - running.minor), python.free_threaded

        every = map(Python, range(OLDEST_MINOR, running.minor + _MINORS_AHEAD + 1))
        pythons = [*sorted(preferred, key=distance), *sorted(every, key=distance)]
        for interpreter in self.interpreters(pythons, requires_python):
            return interpreter
        raise Unavailable(f"the build needs Python {requires_python}, which was not found")


def shared(function: Callable[Concatenate[Context, P], T]) -> Callable[Concatenate[Context, P], T]:
    """Do the function's work once in a run for the same arguments, however many checks ask. So too if it raises."""

    @functools.wraps(function)
    def once(context: Context, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        key = function, arguments, tuple(keywords.items())
        return context.once(key, lambda: function(context, *arguments, **keywords))

    return once
