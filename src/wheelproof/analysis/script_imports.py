"""The imports that a script makes on every useful run, found without running it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from wheelproof.analysis.following import Follower
from wheelproof.analysis.guards import IN_FUNCTION, Guard, is_main_test
from wheelproof.analysis.parsing import parse_module
from wheelproof.analysis.source import Call, Defined, Import, Imported, Source, Where
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import Archive
from wheelproof.dist.startup import MAX_SOURCE_BYTES, ScriptFile
from wheelproof.model.targets import Target


class ImportSite(NamedTuple):
    importer: str
    statement: Import

    def always_runs(self, target: Target) -> bool:
        """Whether the statement runs on the target whenever its function does."""
        return all(guard == IN_FUNCTION or guard.holds(target) for guard in self.statement.guards)


def script_imports(wheel: Wheel, module: str, function: str) -> Iterator[ImportSite]:
    """Yield the imports in an entry point's function, and in the wheel's functions that it is certain to call."""
    follower = Follower(wheel)
    pending = [follower.follow(Imported(f"{module}.{function}"))]
    seen: set[Defined] = set()
    while pending:
        called = pending.pop()
        if not isinstance(called, Defined) or called in seen:
            continue
        seen.add(called)
        source = wheel.source(called.module)
        yield from (ImportSite(called.module, each) for each in source.imports if each.function == called.name)
        certain = [follower.follow(call.function) for call in _calls(source, called.name, lambda guard: False)]
        pending += [
            each for each in certain if (function_called := follower.function_of(each)) and function_called.is_plain
        ]


def parse_script(archive: Archive, script: ScriptFile) -> Source:
    if archive.members[script.member] > MAX_SOURCE_BYTES:
        return Source(is_read=False)
    return parse_module(archive.read(script.member), "__main__.py", archive.oldest_minor)


def sure_imports(source: Source, target: Target) -> list[Import]:
    """The imports of a script file, and of the functions that it is certain to call."""

    def holds(guard: Guard) -> bool:
        return is_main_test(guard) or bool(guard.holds(target))

    reached = [""]
    for function in reached:
        called = (call.function.name for call in _calls(source, function, holds) if isinstance(call.function, Defined))
        reached += [
            name
            for name in called
            if name not in reached and name in source.functions and source.functions[name].is_plain
        ]
    return [each for each in source.imports if each.function in reached and _is_certain(each.where, holds)]


def _calls(source: Source, function: str, holds: Callable[[Guard], bool]) -> list[Call]:
    uses = (use for use in source.uses if use.where.function == function and _is_certain(use.where, holds))
    return [use.value for use in uses if isinstance(use.value, Call)]


def _is_certain(where: Where, holds: Callable[[Guard], bool]) -> bool:
    return all(guard == IN_FUNCTION or holds(guard) for guard in where.guards)
