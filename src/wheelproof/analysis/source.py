"""The model of a module's source: what it imports, defines and uses, each with its guards. Questions are asked of this.

A value is an expression in which each name is replaced by what it stands for, as far as one module can tell.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from wheelproof.analysis.grammar import Problem
from wheelproof.analysis.guards import Guard, GuardKind, kinds_of
from wheelproof.analysis.trees import Statement

ANY_NAME = "*"


class Imported(NamedTuple):
    """A module, a name that is imported from one, or a built-in."""

    name: str  # absolute and dotted


class Defined(NamedTuple):
    """A function or a class of the wheel's."""

    module: str
    name: str  # qualified


class Parameter(NamedTuple):
    function: str
    name: str
    annotation: Value


class Attribute(NamedTuple):
    owner: Value
    name: str


class Instance(NamedTuple):
    kind: Value
    is_super: bool = False  # it starts at the class's bases


class Call(NamedTuple):
    function: Value
    arguments: tuple[Value, ...] = ()
    keywords: tuple[tuple[str, Value], ...] = ()  # the name is empty for `**`
    has_star: bool = False


class Keywords(NamedTuple):
    """A dict that surely has these keys. It also has what the function `forwards` got in `**`, less the dropped."""

    names: tuple[str, ...] = ()
    forwards: str = ""
    dropped: tuple[str, ...] = ()

    def adding(self, names: Iterable[Value]) -> Keywords:
        return self._replace(names=(*self.names, *(name for name in names if name and isinstance(name, str))))


class Operation(NamedTuple):
    operator: str  # "+", "/", "|" or "[]"; "or" for any one of the operands
    operands: tuple[Value, ...] = ()


Value = str | int | Imported | Defined | Parameter | Attribute | Instance | Call | Keywords | Operation
UNKNOWN = Operation("?")
NONE = Operation("None")


class Where(NamedTuple):
    """What decides whether a line runs, and whether its failure matters."""

    function: str = ""  # the innermost one that it is in, qualified
    guards: tuple[Guard, ...] = ()  # outermost first
    caught: frozenset[str] = frozenset()  # the exceptions that are caught around it, or that it is the fallback for

    def under(self, guard: Guard) -> Where:
        return Where(self.function, (*self.guards, guard), self.caught)

    def catches(self, *exceptions: str) -> bool:
        return not self.caught.isdisjoint((*exceptions, "Exception", "BaseException"))


class Import(NamedTuple):
    module: str  # absolute
    names: tuple[str, ...]  # after `from module import`
    line: int
    where: Where

    @property
    def guards(self) -> tuple[Guard, ...]:
        return self.where.guards

    @property
    def function(self) -> str:
        return self.where.function

    @property
    def guard_kinds(self) -> frozenset[GuardKind]:
        return kinds_of(self.guards)


class Use(NamedTuple):
    """A call, a member that is taken, or an operator that is applied to a type."""

    value: Value
    line: int
    where: Where

    @property
    def name(self) -> str:
        """What is called or taken, without what it belongs to."""
        return last_name(self.value.function if isinstance(self.value, Call) else self.value)


@dataclass
class Function:
    positional: list[str]
    keyword_only: list[str]
    is_plain: bool  # calling it runs its body: it has no decorator, and is no generator
    is_decorated: bool  # so it may not get what it is called with
    returns: Value | None = None


@dataclass
class Class:
    bases: tuple[Value, ...]
    is_plain: bool  # it has no decorator and no metaclass
    members: dict[str, Value] = field(default_factory=dict)  # those of its body, and those that methods set on `self`
    fields: frozenset[str] = frozenset()  # those of its body that may stand for something else, as an enum's do


@dataclass
class Source:
    """Empty for a module that has no source, or one that does not parse."""

    imports: list[Import] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    refusals: dict[int, tuple[Guard, ...]] = field(default_factory=dict)  # for each line of a raise or an assert
    bindings: dict[str, Value] = field(default_factory=dict)  # its names, once it has been imported
    lines: dict[str, int] = field(default_factory=dict)  # of those that are bound under no condition
    functions: dict[str, Function] = field(default_factory=dict)
    classes: dict[str, Class] = field(default_factory=dict)
    strings: set[str] = field(default_factory=set)  # of one line
    patches: set[tuple[str, str]] = field(default_factory=set)  # the last word of an owner, and the name set on it
    unstable: set[str] = field(default_factory=set)  # its names that `global` or `:=` may bind at any time
    words: frozenset[str] = frozenset()  # of an __init__.py: a name that is not among them is not bound there
    leading: int = 0  # how many of the imports come before any other statement
    code: Sequence[Statement] = ()  # what importing it evaluates
    syntax_error: Problem | None = None  # on the oldest Python that the wheel allows
    is_read: bool = True  # false if it is too new for this Python, or nested too deeply
    has_lazy_exports: bool = False  # it has both __all__ and a module's __getattr__
    has_main_block: bool = False
    finds_own_files: bool = False
    changes_globals: bool = False
    changes_modules: bool = False  # so any of its strings may become a module's name
    path_line: int | None = None  # the first on which it changes where modules are looked for


def last_name(value: Value) -> str:
    return value.name.rpartition(".")[2] if isinstance(value, Imported | Defined | Attribute | Parameter) else ""


def dotted(value: Value) -> str:
    """The full name of a built-in or of something imported, such as os.path.join. Empty for anything else."""
    names = []
    while isinstance(value, Attribute):
        names.append(value.name)
        value = value.owner
    return ".".join([value.name, *reversed(names)]) if isinstance(value, Imported) else ""
