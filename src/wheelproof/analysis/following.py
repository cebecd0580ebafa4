"""Following a value from one of a wheel's modules into the others, and from a function to its callers."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from wheelproof.analysis.source import (
    ANY_NAME,
    UNKNOWN,
    Attribute,
    Call,
    Class,
    Defined,
    Function,
    Imported,
    Instance,
    Parameter,
    Use,
    Value,
    dotted,
    last_name,
)
from wheelproof.analysis.wheel import Wheel

_DEEPEST = 30  # names that lead to other names
_FURTHEST_CALLER = 3


class Site(NamedTuple):
    module: str
    use: Use


class Follower:
    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel

    def follow(self, value: Value, depth: int = 0) -> Value:
        """Replace the wheel's own names in a value, until it starts from a definition or from another project."""
        depth += 1
        match value:
            case _ if depth > _DEEPEST:
                return UNKNOWN
            case Imported(name):
                return self._imported(name, depth) if self._is_own(name) else value
            case Parameter(annotation=kind) | Instance(kind=kind, is_super=False):
                kind = self.follow(kind, depth)
                return Instance(kind) if isinstance(kind, Defined) or dotted(kind) else UNKNOWN
            case Attribute(owner, name):
                return self.member(self.follow(owner, depth), name, depth)
            case Call(function):
                function = self.follow(function, depth)
                if isinstance(function, Defined):
                    return Instance(function) if self.class_of(function) else UNKNOWN
                return UNKNOWN if function is UNKNOWN else value._replace(function=function)
        return value

    def member(self, owner: Value, name: str, depth: int = 0) -> Value:
        """A member of a value that has been followed."""
        if isinstance(owner, Imported) and owner.name in self.wheel.modules:
            return self.follow(Imported(f"{owner.name}.{name}"), depth)
        kind = owner.kind if isinstance(owner, Instance) else owner
        if not isinstance(kind, Defined):
            return UNKNOWN if owner is UNKNOWN else Attribute(owner, name)
        is_super = isinstance(owner, Instance) and owner.is_super
        for ancestor in self.ancestors(kind, depth)[is_super:]:
            defined = self.class_of(ancestor)
            if not defined:  # another project's class, if it is the only one that could have the name
                base = Instance(ancestor) if isinstance(owner, Instance) else ancestor
                return Attribute(base, name) if dotted(ancestor) else UNKNOWN
            if name in defined.members:
                return UNKNOWN if name in defined.fields else self.follow(defined.members[name], depth)
            may_be_generated = not defined.is_plain and (name.startswith("__") or not isinstance(owner, Instance))
            if may_be_generated or "__getattr__" in defined.members or ANY_NAME in defined.members:
                break
        return UNKNOWN

    def constant(self, value: Imported | Attribute) -> Value | None:
        """What one of the wheel's modules or classes binds a name to, as it is written there."""
        if isinstance(value, Imported):
            module, _, name = value.name.rpartition(".")
            return self.wheel.source(module).bindings.get(name)
        owner = self.follow(value.owner)
        if isinstance(owner, Imported):
            return self.wheel.source(owner.name).bindings.get(value.name)
        classes = filter(None, map(self.class_of, self.ancestors(owner.kind if isinstance(owner, Instance) else owner)))
        return next((each.members[value.name] for each in classes if value.name in each.members), None)

    def ancestors(self, kind: Value, depth: int = 0) -> list[Value]:
        """A class and its bases, with the wheel's own first. Several of other projects' count as one unknown."""
        own: list[Value] = []
        others: list[Value] = []
        pending = [kind]
        while pending and len(own) < _DEEPEST:
            if defined := self.class_of(base := pending.pop()):
                own.append(base)
                pending += [self.follow(each, depth) for each in reversed(defined.bases)]
            elif last_name(base) == "TypedDict":
                others.append(Imported("builtins.dict"))
            elif dotted(base) != "builtins.object":
                others.append(base)
        return [*own, *(others if len(others) < 2 else [UNKNOWN])]

    def class_of(self, value: Value) -> Class | None:
        return self.wheel.source(value.module).classes.get(value.name) if isinstance(value, Defined) else None

    def function_of(self, value: Value) -> Function | None:
        return self.wheel.source(value.module).functions.get(value.name) if isinstance(value, Defined) else None

    def _is_own(self, name: str) -> bool:
        return name.partition(".")[0] in self.wheel.modules and (self.wheel.owns(name) or name in self.wheel.modules)

    def _imported(self, name: str, depth: int) -> Value:
        if name in self.wheel.modules:
            return Imported(name)
        module, _, member = name.rpartition(".")
        source = self.wheel.source(module)
        if member in source.bindings:
            return self.follow(source.bindings[member], depth)
        starred = [each.module for each in source.imports if "*" in each.names and each.module in self.wheel.modules]
        having = [origin for origin in starred if member in self.wheel.source(origin).bindings]
        return self.follow(Imported(f"{having[0]}.{member}"), depth) if len(having) == 1 else UNKNOWN

    @cached_property
    def _by_name(self) -> dict[str, list[Site]]:
        sites: dict[str, list[Site]] = {}
        for module, source in self.wheel.product.items():
            for use in source.uses:
                sites.setdefault(use.name, []).append(Site(module, use))
        return sites

    def mentions(self, function: str) -> list[Site]:
        """Each line that calls or takes something named like the function. For `__init__`, its class counts."""
        *outer, name = function.split(".")
        return self._by_name.get(outer[-1] if name == "__init__" and outer else name, [])

    def is_only_reached(
        self, module: str, function: str, is_guarded: Callable[[Site], bool], distance: int = 0
    ) -> bool:
        """Whether the function is called, and each way to it is guarded."""
        called = module, function
        if not function or distance == _FURTHEST_CALLER:
            return False
        if any((point.module, point.attribute) == called for point in self.wheel.archive.entry_points):
            return False
        sites = [site for site in self.mentions(function) if (site.module, site.use.where.function) != called]
        return bool(sites) and all(
            is_guarded(site) or self.is_only_reached(site.module, site.use.where.function, is_guarded, distance + 1)
            for site in sites
        )
