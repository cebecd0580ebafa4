"""Asking the guest whether an environment has names."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.analysis.names import Lookup
from wheelproof.project.context import Context, shared
from wheelproof.system.threads import parallel
from wheelproof.testenv.failures import Failure
from wheelproof.testenv.spec import EnvSpec
from wheelproof.testenv.tasks import Task, TaskKind, guest_in


class Lack(NamedTuple):
    """How an environment falls short of a lookup."""

    exception: str  # that Python would raise
    complaint: str  # such as "takes no argument fast"
    module: str  # that has the class or the function; empty if the whole project is absent
    is_sure: bool  # if not, it shows something only beside an environment that has the name


@dataclass
class Answers:
    """A lookup that is in none of these could not be followed to its end."""

    found: set[Lookup] = field(default_factory=set)
    lacks: dict[Lookup, Lack] = field(default_factory=dict)
    crashes: dict[str, str] = field(default_factory=dict)  # by top-level module


@shared
def look_up(context: Context, spec: EnvSpec, lookups: frozenset[Lookup], *, after: Sequence[str] = ()) -> Answers:
    """Look in one process, which first imports the modules in `after`. If that dies, each project gets its own."""
    answers = Answers()
    by_top: dict[str, list[Lookup]] = {}
    for lookup in sorted(lookups, key=lambda lookup: lookup.root):
        by_top.setdefault(lookup.root.partition(".")[0], []).append(lookup)

    def ask(asked: list[Lookup]) -> Failure | None:
        task = Task(TaskKind.LOOK_UP, name=json.dumps(asked), before=list(after))
        outcomes = guest_in(context, spec).run_alone(task)
        for position, lookup in enumerate(asked if task in outcomes.passed else ()):
            if position not in outcomes.passed[task]:
                answers.found.add(lookup)
            elif lack := outcomes.passed[task][position]:
                answers.lacks[lookup] = Lack(*lack)
        return outcomes.failed.get(task)

    if lookups and ask([lookup for asked in by_top.values() for lookup in asked]):
        failures = zip(by_top, parallel(ask, by_top.values(), context.jobs), strict=True)
        answers.crashes = {top: str(failure) for top, failure in failures if failure}
    return answers
