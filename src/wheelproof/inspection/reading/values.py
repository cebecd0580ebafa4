"""What reading knows about a name, and how a module's import can end."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from wheelproof.artifacts.conditions import StdlibName
from wheelproof.model.findings import Place

Namespace = dict[str, object]
STARS = "*"  # a namespace's key for the modules whose names it took without listing them
UNBOUND = object()  # what looking up a name gives if no statement has bound it


class Use(Enum):
    NAME = auto()
    SUBSCRIPT = auto()  # list[int]
    UNION = auto()  # int | None


class Feature(NamedTuple):
    """Something of the standard library that a target may lack."""

    subject: StdlibName
    use: Use = Use.NAME

    def __str__(self) -> str:
        if self.use is Use.UNION:
            return "X | Y between types"
        name = str(self.subject).removeprefix("builtins.")
        if self.use is Use.SUBSCRIPT:
            return f"{name}[...]"
        return name


UNION = Feature(StdlibName("types", "UnionType"), Use.UNION)


@dataclass(frozen=True, slots=True)
class OwnModule:
    name: str


@dataclass(frozen=True, slots=True)
class Function:
    """A function at the top level of one of the wheel's modules, or the `__init__` of a class there."""

    module: str
    first_line: int
    last_line: int


@dataclass(frozen=True, slots=True)
class PlainType:
    """A class, or a subscripted one, whose metaclass is surely one of the standard library's."""

    initializer: Function | None = None  # what calling it surely runs


@dataclass(frozen=True)
class Failure:
    """An exception that is surely raised."""

    exception: type[BaseException] | None  # None if it is not a built-in one
    module: str
    place: Place
    feature: Feature | None = None  # what is missing; None for a refusal that has no such cause
    is_deliberate: bool = False  # the module refuses the target, or may have done so before this line
    is_sure_cause: bool = False  # no earlier step of the module could have raised something else


class Raised(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class ThirdPartyImport(NamedTuple):
    name: str
    module: str  # the importer
    place: Place


class OwnImport(NamedTuple):
    name: str
    place: Place


@dataclass
class Outcome:
    """What importing one module does. The imports are those that surely run, and whose failure nothing catches."""

    namespace: Namespace = field(default_factory=dict)
    imports: list[OwnImport | ThirdPartyImport] = field(default_factory=list)
    failure: Failure | None = None
    uncertain_steps: int = 0  # how many steps so far may have raised, for all that is known
    may_refuse: bool = False  # it has passed a `raise` under an unknown guard
    calls: int = 0
