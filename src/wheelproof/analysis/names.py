"""The names that a wheel's functions take from the standard library and other projects, and the guards over them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from wheelproof.analysis.following import Follower, Site
from wheelproof.analysis.guards import IN_FUNCTION, IN_HANDLER, IN_LOOP_ELSE, IN_TRY, Guard, GuardKind
from wheelproof.analysis.source import (
    UNKNOWN,
    Attribute,
    Call,
    Defined,
    Imported,
    Instance,
    Keywords,
    Operation,
    Source,
    Value,
    Where,
    last_name,
)
from wheelproof.analysis.wheel import Wheel
from wheelproof.model.targets import Target

MADE = "()"  # a link to what calling a class gives
DECLARED = ":"  # a link to an instance of a class, or of any subclass
IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_PROBES = ("hasattr", "getattr", "find_spec", "import_module")
_FURTHEST_FORWARDED = 3  # functions that pass their keywords on


class Given(NamedTuple):
    """The arguments that a call surely has."""

    positional: int = 0
    keywords: tuple[str, ...] = ()
    is_whole: bool = False  # it has no others


class Lookup(NamedTuple):
    """Something to look for. Only its last link is in question, since each of the others has a use of its own."""

    root: str  # a module, or a name in one
    links: tuple[str, ...] = ()  # each a member's name, MADE or DECLARED
    is_import: bool = False  # so the root is in question too
    given: Given | None = None  # if it is called

    def __str__(self) -> str:
        return self.dotted.removeprefix("builtins.")

    @property
    def dotted(self) -> str:
        names = [link for link in self.links if link not in (MADE, DECLARED, "__init__")]
        return ".".join([self.root, *names])

    @property
    def is_of_instance(self) -> bool:
        return MADE in self.links or DECLARED in self.links

    @property
    def error(self) -> tuple[str, ...]:
        """What Python raises if it is not there."""
        if self.is_import:
            return IMPORT_ERRORS
        return ("NameError",) if self.root == "builtins" else ("AttributeError",)


class NameUse(NamedTuple):
    lookup: Lookup
    module: str
    line: int
    where: Where


def names_of(wheel: Wheel) -> "Names":
    return wheel.once(Names, lambda: Names(wheel))


class Names:
    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel
        self.follower = Follower(wheel)
        self._patched = {name for _, name in wheel.patches}
        self.uses = [use for module in wheel.product for use in self._uses_in(module) if use.where.function]

    def _uses_in(self, module: str) -> Iterator[NameUse]:
        source = self.wheel.source(module)
        for statement in source.imports:
            if statement.module.partition(".")[0] not in self.wheel.modules:
                taken: list[tuple[str, ...]] = [(name,) for name in statement.names if name != "*"]
                for links in taken or [()]:
                    lookup = Lookup(statement.module, links, is_import=True)
                    yield NameUse(lookup, module, statement.line, statement.where)
        called = {id(use.value.function) for use in source.uses if isinstance(use.value, Call)}
        for use in source.uses:
            if not use.where.function:
                continue
            if isinstance(use.value, Call):
                yield from self._calls(Site(module, use), use.value)
            # A method that is called is looked up with its arguments.
            elif (found := self._taken(use.value)) and not (found.is_of_instance and id(use.value) in called):
                yield NameUse(found, module, use.line, use.where)

    def _taken(self, value: Value) -> Lookup | None:
        if isinstance(value, Imported) and value.name.startswith("builtins."):
            return Lookup("builtins", (last_name(value),))
        if not isinstance(value, Attribute):
            return None
        owner = self.follower.follow(value.owner)
        is_own = isinstance(owner, Imported) and owner.name in self.wheel.modules
        member = self.follower.member(owner, value.name)
        # What the wheel binds itself is in question where it is bound.
        if is_own or not isinstance(member, Attribute) or self.follower.constant(value) is not None:
            return None
        return self._lookup(member)

    def _lookup(self, value: Value) -> Lookup | None:
        """How to reach a value that has been followed. None if the wheel may have put a part of it there."""
        links: list[str] = []
        while not isinstance(value, Imported):
            match value:
                case Attribute(owner, name):
                    is_instance = isinstance(owner, Instance | Call)
                    if name in self._patched and (is_instance or self.wheel.is_patched(last_name(owner), name)):
                        return None
                    value, link = owner, name
                case Call(kind):
                    value, link = kind, MADE
                case Instance(kind):
                    value, link = kind, MADE if links == ["__init__"] else DECLARED
                case str() | Operation("+", (str(), *_)):
                    value, link = Imported("builtins.str"), MADE
                case _:
                    return None
            links.append(link)
        module, _, name = value.name.rpartition(".")
        if value.name.partition(".")[0] in self.wheel.modules or self.wheel.is_patched(module, name):
            return None
        return Lookup(value.name, tuple(reversed(links)))

    # Calls

    def _calls(self, site: Site, call: Call) -> Iterator[NameUse]:
        """The call itself, and each keyword that reaches it through `**`, at the line that writes the keyword."""
        callee = self._lookup(self._callee(call))
        if not callee or callee.links[-1:] in ((MADE,), (DECLARED,)):
            return
        if callee.root.startswith("builtins.") and not callee.links and not call.keywords:
            return
        is_whole = not call.has_star and all(name for name, _ in call.keywords)
        given = Given(0 if call.has_star else len(call.arguments), self._keywords(call), is_whole)
        yield NameUse(callee._replace(given=given), site.module, site.use.line, site.use.where)
        for (module, use), keywords in self._forwarded(site, call, _FURTHEST_FORWARDED):
            yield NameUse(callee._replace(given=Given(keywords=keywords)), module, use.line, use.where)

    def _callee(self, call: Call) -> Value:
        """What gets the arguments. For one of the wheel's classes, that is an `__init__`, which it may inherit."""
        callee = self.follower.follow(call.function)
        if not self.follower.class_of(callee):
            return callee
        has_own_new = isinstance(self.follower.member(callee, "__new__"), Defined)
        return UNKNOWN if has_own_new else self.follower.member(Instance(callee), "__init__")

    def _keywords(self, call: Call) -> tuple[str, ...]:
        names = [name for name, _ in call.keywords if name]
        for value in (value for name, value in call.keywords if not name):
            if isinstance(value, Keywords):
                names += value.names
            elif isinstance(shared := self.follower.follow(value), Keywords):
                names += [name for name in shared.names if name not in self._popped]
        return tuple(dict.fromkeys(names))

    @cached_property
    def _popped(self) -> set[Value]:
        """The keys that any line takes out of a dict."""
        calls = [site.use.value for site in self.follower.mentions("pop")]
        return {key for call in calls for key in getattr(call, "arguments", ())[:1] if isinstance(key, str)}

    @cached_property
    def _callers(self) -> dict[Defined, list[tuple[Site, Call]]]:
        """The calls with keywords of each of the wheel's own functions, under whatever name."""
        callers: dict[Defined, list[tuple[Site, Call]]] = {}
        for module, source in self.wheel.product.items():
            for use in source.uses:
                call = use.value
                if isinstance(call, Call) and call.keywords and isinstance(callee := self._callee(call), Defined):
                    callers.setdefault(callee, []).append((Site(module, use), call))
        return callers

    def _forwarded(self, site: Site, call: Call, distance: int) -> Iterator[tuple[Site, tuple[str, ...]]]:
        """The callers whose keywords the function passes on to this call, each under the guards of both."""
        where = site.use.where
        own = Defined(site.module, where.function)
        function = self.follower.function_of(own)
        starred = [value for name, value in call.keywords if not name and isinstance(value, Keywords)]
        passed_on = next((value for value in starred if value.forwards == where.function), None)
        if not distance or passed_on is None or not function or function.is_decorated:
            return
        kept = {*function.positional, *function.keyword_only, *passed_on.dropped}
        for (module, use), given in self._callers.get(own, ()):
            both = Where(use.where.function, (*use.where.guards, *where.guards), use.where.caught | where.caught)
            caller = Site(module, use._replace(where=both))
            for origin, names in [
                (caller, self._keywords(given)),
                *self._forwarded(caller, given, distance - 1),
            ]:
                if keywords := tuple(name for name in names if name not in kept):
                    yield origin, keywords

    # Guards

    def is_covered(self, module: str, where: Where, error: Sequence[str], target: Target) -> bool:
        """Whether a guard keeps the line from failing: its own, or one over each call of its private function."""

        def covers(place: Where) -> bool:
            return place.catches(*error) or is_kept_out(place, target)

        is_private = any(part.startswith("_") and not part.endswith("__") for part in where.function.split("."))
        is_inner = where.function.rpartition(".")[0] in self.wheel.source(module).functions
        if covers(where):
            return True
        return (is_private or is_inner) and self.follower.is_only_reached(
            module, where.function, lambda site: covers(site.use.where)
        )

    def covered_modules(self, target: Target) -> frozenset[str]:
        """The modules whose every import is under a guard, as one back end among several is."""
        return self.wheel.only_through(lambda _, statement: is_kept_out(statement.where, target))

    def is_probed(self, use: NameUse) -> bool:
        """Whether the function looks for the name by itself."""
        name = str(use.lookup).rpartition(".")[2]
        return (use.module, use.where.function, name) in self._probed

    def may_be_misdeclared(self, use: NameUse) -> bool:
        """A function that tests a flag such as PYDANTIC_V2 serves several versions, but is annotated for one."""
        source = self.wheel.source(use.module) if DECLARED in use.lookup.links else Source()
        places = [*(each.where for each in source.uses), *(each.where for each in source.imports)]
        guards = (guard for where in places if where.function == use.where.function for guard in where.guards)
        return any(guard.is_flag and GuardKind.OTHER in guard.kinds for guard in guards)

    @cached_property
    def _probed(self) -> set[tuple[str, str, str]]:
        return {
            (module, use.where.function, name)
            for probe in _PROBES
            for module, use in self.follower.mentions(probe)
            for name in getattr(use.value, "arguments", ())[:2]
            if isinstance(name, str)
        }


def is_kept_out(where: Where, target: Target) -> bool:
    return any(_covers(guard, target) for guard in where.guards)


def _covers(guard: Guard, target: Target) -> bool:
    """A condition that cannot be evaluated covers its branch. A possible feature test also covers what follows."""
    if any(guard is each for each in (IN_FUNCTION, IN_TRY, IN_HANDLER, IN_LOOP_ELSE)):
        return False
    holds = guard.holds(target)
    if holds is not None:
        return not holds
    return not guard.is_exit or guard.is_flag or bool(guard.kinds - {GuardKind.OTHER})
