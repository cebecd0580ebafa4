"""The names that a wheel takes from the standard library and from other projects, and the guards that cover them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from wheelproof.analysis.following import Follower
from wheelproof.analysis.guards import IN_FUNCTION, IN_HANDLER, IN_LOOP_ELSE, IN_TRY, Guard, GuardKind
from wheelproof.analysis.source import Attribute, Call, Imported, Instance, Operation, Value, Where, last_name
from wheelproof.analysis.wheel import Wheel
from wheelproof.model.targets import Target

_PROBES = ("hasattr", "getattr", "find_spec", "import_module")


class Access(NamedTuple):
    """One step from a value to the next: taking a member, or with no name, making an instance."""

    name: str = ""


class Lookup(NamedTuple):
    """Something to look for. Only its last link is in question, since each of the others has a use of its own."""

    root: str  # a module, or a name in one
    links: tuple[Access, ...] = ()
    is_import: bool = False  # so the root is in question too

    def __str__(self) -> str:
        return self.dotted.removeprefix("builtins.")

    @property
    def dotted(self) -> str:
        return ".".join([self.root, *(link.name for link in self.links if link.name)])

    @property
    def error(self) -> tuple[str, ...]:
        """What Python raises if it is not there."""
        if self.is_import:
            return "ImportError", "ModuleNotFoundError"
        return ("AttributeError",) if self.links else ("NameError",)


class NameUse(NamedTuple):
    lookup: Lookup
    module: str
    line: int
    where: Where


class Names:
    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel
        self.follower = Follower(wheel)

    @cached_property
    def uses(self) -> list[NameUse]:
        return [use for module in self.wheel.product for use in self._uses_in(module)]

    def _uses_in(self, module: str) -> Iterator[NameUse]:
        source = self.wheel.source(module)
        for statement in source.imports:
            if statement.module.partition(".")[0] not in self.wheel.modules:
                links: list[tuple[Access, ...]] = [(Access(name),) for name in statement.names if name != "*"] or [()]
                for each in links:
                    yield NameUse(
                        Lookup(statement.module, each, is_import=True), module, statement.line, statement.where
                    )
        called = {id(use.value.function) for use in source.uses if isinstance(use.value, Call)}
        for use in source.uses:
            lookup = self._lookup(use.value)
            # An instance may have data that its class lacks.
            if lookup and (Access() not in lookup.links or id(use.value) in called):
                yield NameUse(lookup, module, use.line, use.where)

    def _lookup(self, value: Value) -> Lookup | None:
        if isinstance(value, Imported) and value.name.startswith("builtins."):
            return Lookup("builtins", (Access(last_name(value)),))
        if not isinstance(value, Attribute):
            return None
        owner = self.follower.follow(value.owner)
        is_own = isinstance(owner, Imported) and owner.name in self.wheel.modules
        member = self.follower.member(owner, value.name)
        # What the wheel binds itself is in question where it is bound.
        if is_own or not isinstance(member, Attribute) or self.follower.constant(value) is not None:
            return None
        owner_name = last_name(member.owner.kind if isinstance(member.owner, Instance) else member.owner)
        return None if self.wheel.is_patched(owner_name, value.name) else self._chain(member)

    def _chain(self, value: Value) -> Lookup | None:
        links: list[Access] = []
        while not isinstance(value, Imported):
            match value:
                case Attribute(owner, name):
                    value, link = owner, Access(name)
                case Instance(kind) | Call(kind):
                    value, link = kind, Access()
                case str() | Operation("+", (str(), *_)):
                    value, link = Imported("builtins.str"), Access()
                case _:
                    return None
            links.append(link)
        return Lookup(value.name, tuple(reversed(links)))

    def is_covered(self, module: str, where: Where, error: Sequence[str], target: Target) -> bool:
        """Whether a guard keeps the line from failing: its own, or one over each call of its private function."""

        def covers(place: Where) -> bool:
            return place.catches(*error) or any(_covers(guard, target) for guard in place.guards)

        is_private = any(part.startswith("_") and not part.endswith("__") for part in where.function.split("."))
        is_inner = where.function.rpartition(".")[0] in self.wheel.source(module).functions
        if covers(where):
            return True
        return (is_private or is_inner) and self.follower.is_only_reached(
            module, where.function, lambda site: covers(site.use.where)
        )

    def is_probed(self, use: NameUse) -> bool:
        """Whether the function looks for the name by itself."""
        name = str(use.lookup).rpartition(".")[2]
        calls = [site.use for probe in _PROBES for site in self.follower.mentions(probe) if site.module == use.module]
        return any(
            name in getattr(call.value, "arguments", ())[:2]
            for call in calls
            if call.where.function == use.where.function
        )


def _covers(guard: Guard, target: Target) -> bool:
    """A condition that cannot be evaluated covers its branch. A possible feature test also covers what follows."""
    if any(guard is each for each in (IN_FUNCTION, IN_TRY, IN_HANDLER, IN_LOOP_ELSE)):
        return False
    holds = guard.holds(target)
    if holds is not None:
        return not holds
    return not guard.is_exit or guard.is_flag or bool(guard.kinds - {GuardKind.OTHER})
