"""What is known of a name, how a module's import can end, and which targets have a standard feature."""

import ast
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from wheelproof.analysis import stdlib
from wheelproof.analysis.guards import StdlibName
from wheelproof.analysis.trees import Definition, Statement, names_bound_by, walk_scope
from wheelproof.model.findings import Place
from wheelproof.model.targets import ALIASES, OLDEST_MINOR, Platform, Python, Target

Namespace = dict[str, object]
STARS = "*"  # a namespace's key for the modules whose names it took without listing them
UNBOUND = object()  # what looking up a name gives if no statement has bound it
COMMON_PLATFORMS = tuple(map(Platform.parse, ALIASES))
SYSTEM_NAMES = {"linux": "Linux", "darwin": "macOS", "win32": "Windows"}
_MINORS = range(OLDEST_MINOR, stdlib.NEWEST_MINOR + 1)
_FIRST_MINOR_WITH_UNIONS = 10


class Usage(Enum):
    NAME = auto()
    SUBSCRIPT = auto()  # list[int]
    UNION = auto()  # int | None


class Feature(NamedTuple):
    """Something of the standard library that a target may lack."""

    subject: StdlibName
    use: Usage = Usage.NAME
    keyword: str = ""  # that the subject is called with

    def __str__(self) -> str:
        if self.use is Usage.UNION:
            return "X | Y between types"
        name = str(self.subject).removeprefix("builtins.")
        if self.use is Usage.SUBSCRIPT:
            return f"{name}[...]"
        return f"{name}({self.keyword}=...)" if self.keyword else name


UNION = Feature(StdlibName("types", "UnionType"), Usage.UNION)


@dataclass(frozen=True, slots=True)
class OwnModule:
    name: str


@dataclass(frozen=True, slots=True)
class OwnFunction:
    """A function at the top level of one of the wheel's modules, or the `__init__` of a class there."""

    module: str
    first_line: int
    last_line: int


@dataclass(frozen=True, slots=True)
class PlainType:
    """A class, or a subscripted one, whose metaclass is surely one of the standard library's."""

    initializer: OwnFunction | None = None  # what calling it surely runs


@dataclass(frozen=True)
class SureFailure:
    """An exception that is surely raised."""

    exception: type[BaseException] | None  # None if it is not a built-in one
    module: str
    place: Place
    feature: Feature | None = None  # what is missing; None for a refusal that has no such cause
    is_deliberate: bool = False  # the module refuses the target, or may have done so before this line
    is_sure_cause: bool = False  # no earlier step of the module could have raised something else


class Raised(Exception):
    def __init__(self, failure: SureFailure) -> None:
        self.failure = failure


class ThirdPartyImport(NamedTuple):
    name: str
    module: str  # the importer
    place: Place


class OwnImport(NamedTuple):
    name: str
    place: Place


@dataclass
class ModuleState:
    """What importing one module does. The imports are those that surely run, and whose failure nothing catches."""

    namespace: Namespace = field(default_factory=dict)
    imports: list[OwnImport | ThirdPartyImport] = field(default_factory=list)
    failure: SureFailure | None = None
    uncertain_steps: int = 0  # how many steps so far may have raised, for all that is known
    may_refuse: bool = False  # it has passed a `raise` under an unknown guard
    calls: int = 0


def target_has(feature: Feature, target: Target) -> bool | None:
    subject = feature.subject
    if feature.use is Usage.UNION:
        return target.python.minor >= _FIRST_MINOR_WITH_UNIONS
    if feature.use is Usage.SUBSCRIPT:
        return stdlib.is_subscriptable(subject.module, subject.name, target)
    if feature.keyword:
        return stdlib.takes_keyword(subject.module, subject.entry, feature.keyword, target)
    if subject.attribute:
        return stdlib.has_attribute(subject.module, subject.name, subject.attribute, target)
    if subject.name:
        return stdlib.has_name(subject.module, subject.name, target)
    return stdlib.has_module(subject.module, target)


@functools.cache
def _minors_with(feature: Feature, platform: Platform) -> list[int]:
    return [minor for minor in _MINORS if target_has(feature, Target(Python(minor), platform))]


def is_platform_matter(feature: Feature, target: Target) -> bool:
    """Whether the target lacks the feature because of its platform, rather than its Python."""
    if any(target_has(feature, replace(target, platform=platform)) for platform in COMMON_PLATFORMS):
        return True
    is_elsewhere = any(_minors_with(feature, platform) for platform in COMMON_PLATFORMS)
    return is_elsewhere and not _minors_with(feature, target.platform)


def is_newer_than(feature: Feature, target: Target) -> bool:
    minors = _minors_with(feature, target.platform)
    return bool(minors) and target.python.minor < minors[0]


def absence(feature: Feature, target: Target) -> str:
    """Say where a feature is lacking, in words that are the same for every target that lacks it for this reason."""
    if is_platform_matter(feature, target):
        return _absence_on_platforms(feature)
    minors = _minors_with(feature, target.platform)
    if not minors:
        return "is in no supported Python"
    if is_newer_than(feature, target):
        return f"is new in Python 3.{minors[0]}"
    last = max(minor for minor in minors if minor <= target.python.minor)
    return f"was removed in Python 3.{last + 1}"


def _absence_on_platforms(feature: Feature) -> str:
    minors = {platform: _minors_with(feature, platform) for platform in COMMON_PLATFORMS}
    anywhere = {minor for each in minors.values() for minor in each}
    lacking = []
    for platform, present in minors.items():
        system = SYSTEM_NAMES[platform.sys_platform]
        gaps = [minor for minor in anywhere if target_has(feature, Target(Python(minor), platform)) is False]
        if gaps and present and max(gaps) < present[0]:
            lacking.append(f"{system} before Python 3.{present[0]}")
        elif gaps:
            lacking.append(system)
    return f"is not available on {' or '.join(lacking) or 'every platform'}"


class Effects(NamedTuple):
    names: set[str]
    may_return: bool
    may_refuse: bool


def effects_of(body: Iterable[Statement]) -> Effects:
    nodes = list(walk_scope(body))
    return Effects(
        names={name for node in nodes for name in names_bound_by(node)},
        may_return=any(isinstance(node, ast.Return) for node in nodes),
        may_refuse=any(map(is_refusal, nodes)),
    )


def is_refusal(node: ast.AST | Definition) -> bool:
    match node:
        case ast.Raise() | ast.Call(func=ast.Attribute(attr="exit" | "_exit") | ast.Name(id="exit" | "quit")):
            return True
    return False
