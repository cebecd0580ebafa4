"""Run by the guest: whether names are there, and whether they take their arguments. Nothing that is found is called.

Where code could make a name at run time, or pass arguments on, the answer is that it is not known.
"""

from __future__ import annotations

import abc
import json
import sys
from importlib import import_module
from types import FunctionType, MethodType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MADE, DECLARED = "()", ":"
_VARARGS, _VARKEYWORDS = 4, 8  # flags of a code object
_SETS_ANY_NAME = {"setattr", "__setattr__", "__dict__", "vars"}
_ABSENT = "does not exist"
_SOMETHING = object()  # a value of which nothing is known but that it is there


class Lacking(Exception):
    """Its arguments: what Python would raise, the complaint, the module that lacks it, and whether that is sure."""


class InstanceOf:
    """Stands for an instance that is never made."""

    def __init__(self, kind: type, *, is_exact: bool, own: dict[str, Any] | None = None) -> None:
        self.kind = kind
        self.is_exact = is_exact
        self.own = own or {}


def look_up(question: str) -> dict[int, tuple[Any, ...] | None]:
    """Answer for each lookup that is not found, by its position: with what is lacking, or None if that is not known."""
    answers: dict[int, tuple[Any, ...] | None] = {}
    for position, (root, links, is_import, given) in enumerate(json.loads(question)):
        try:
            follow(root, links, given, is_import=is_import)
        except Lacking as lacking:
            answers[position] = lacking.args
        except (Exception, SystemExit):
            answers[position] = None
    return answers


def follow(root: str, links: list[str], given: list[Any] | None, *, is_import: bool) -> None:
    value = imported(root) if is_import else start_at(root)
    for position, link in enumerate(links, start=1):
        try:
            value = instance_of(value, link) if link in (MADE, DECLARED) else member(value, link)
        except Lacking as lacking:
            if position < len(links):
                raise LookupError from None
            raise Lacking("ImportError" if is_import else "AttributeError", *lacking.args[1:]) from None
    if given:
        call(value, *given, is_sure=DECLARED not in links)


def imported(name: str) -> ModuleType:
    """A whole project that is absent may be an optional one."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        parent = str(error.name).rpartition(".")[0]
        is_sure = bool(getattr(sys.modules.get(parent), "__file__", None))
        raise Lacking("ModuleNotFoundError", _ABSENT, parent if is_sure else "", is_sure) from None


def start_at(root: str) -> Any:
    module, _, name = root.rpartition(".")
    try:
        return member(import_module(module), name) if module else import_module(name)
    except Lacking:
        raise LookupError from None


def is_a(value: object, kind: type) -> bool:
    """`isinstance` would wake a lazy proxy."""
    return issubclass(type(value), kind)


def instance_of(kind: Any, link: str) -> InstanceOf:
    if not is_a(kind, type) or issubclass(kind, type):
        raise LookupError
    if link == MADE and (has_own_call(kind) or is_a(kind.__new__, FunctionType)):
        raise LookupError  # it may make something else
    return InstanceOf(kind, is_exact=link == MADE)


def has_own_call(kind: type) -> bool:
    return any("__call__" in vars(meta) for meta in type(kind).__mro__[:-2])


def member(owner: Any, name: str) -> Any:
    if owner is None or owner is _SOMETHING:  # None is what a module has until it is set up
        raise LookupError
    if is_a(owner, ModuleType):
        return module_member(owner, name)
    if is_a(owner, type):
        if not hasattr(owner, name):
            is_sure = not is_set_by(owner, name) and not may_equip_subclasses(owner)
            raise Lacking("AttributeError", _ABSENT, owner.__module__, is_sure)
        return getattr(owner, name)
    if not is_a(owner, InstanceOf):
        owner = InstanceOf(type(owner), is_exact=False, own=dict(getattr(owner, "__dict__", ())))
    return instance_member(owner, name)


def module_member(module: ModuleType, name: str) -> Any:
    if hasattr(module, name):
        return getattr(module, name)
    try:
        return import_module(f"{module.__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name != f"{module.__name__}.{name}":
            raise
    is_namespace = not getattr(module, "__file__", None) and hasattr(module, "__path__")
    raise Lacking("AttributeError", _ABSENT, module.__name__, not is_named_in(module, name) and not is_namespace)


def instance_member(instance: InstanceOf, name: str) -> Any:
    kind = instance.kind
    if name == "__init__" and may_equip_subclasses(kind):
        raise LookupError
    if name in instance.own:
        return instance.own[name]
    for base in kind.__mro__:
        if name in vars(base):
            found = vars(base)[name]
            if is_a(found, FunctionType):
                return MethodType(found, instance)
            return getattr(kind, name) if type(found) in (staticmethod, classmethod) else _SOMETHING
    if is_set_by(kind, name):
        return _SOMETHING
    is_dynamic = hasattr(kind, "__getattr__") or is_a(kind.__getattribute__, FunctionType)
    initializer = next(vars(base)["__init__"] for base in kind.__mro__ if "__init__" in vars(base))
    is_filled_in_c = kind.__dictoffset__ and not is_a(initializer, FunctionType) and initializer is not object.__init__
    if is_dynamic or is_filled_in_c or not _SETS_ANY_NAME.isdisjoint(names_in(kind, "__init__")):
        raise LookupError
    raise Lacking("AttributeError", _ABSENT, kind.__module__, instance.is_exact)


def may_equip_subclasses(kind: type) -> bool:
    hooks = [base for base in kind.__mro__ if "__init_subclass__" in vars(base)]
    return type(kind) not in (type, abc.ABCMeta) or any(base.__module__ not in ("builtins", "typing") for base in hooks)


def is_set_by(kind: type, name: str) -> bool:
    """Whether the class declares the name, or one of its methods or of its module's functions has it."""
    is_declared = any(name in vars(base).get("__annotations__", ()) for base in kind.__mro__)
    return is_declared or name in names_in(kind) or is_named_in(sys.modules[kind.__module__], name)


def is_named_in(module: ModuleType, name: str) -> bool:
    functions = [value for value in vars(module).values() if is_a(value, FunctionType)]
    return any(name in each.__code__.co_names for each in functions if each.__globals__ is vars(module))


def names_in(kind: type, only: str = "") -> set[object]:
    """The names and the strings in a class's methods."""
    names: set[object] = set()
    for base in kind.__mro__:
        for name, value in vars(base).items():
            method = value if only in ("", name) else None
            while is_a(method, FunctionType) or type(method) in (classmethod, property):
                if is_a(method, FunctionType):
                    code = method.__code__  # type: ignore[union-attr]
                    names.update(code.co_names, (each for each in code.co_consts if isinstance(each, str)))
                inner = (getattr(method, key, None) for key in ("__func__", "fget", "__wrapped__"))
                method = next(filter(None, inner), None)
    return names


def call(callee: Any, positional: int, keywords: list[str], is_whole: bool, *, is_sure: bool) -> None:  # noqa: FBT001
    """Bind arguments to a function's own code. A stated signature, or a wrapped function's, may leave some out."""
    function, bound = callee, 0
    if is_a(callee, type) and not has_own_call(callee):
        function, bound = callee.__new__ if is_a(callee.__new__, FunctionType) else callee.__init__, 1
    elif is_a(callee, MethodType):
        function, bound = callee.__func__, 1
    if is_a(function, FunctionType) and (
        complaint := mismatch(function, bound, positional, keywords, is_whole=is_whole)
    ):
        raise Lacking("TypeError", complaint, function.__module__ or "", is_sure)


def mismatch(function: FunctionType, bound: int, positional: int, keywords: list[str], *, is_whole: bool) -> str:
    code = function.__code__
    in_order = code.co_varnames[: code.co_argcount]
    only_named = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
    known = {*in_order[code.co_posonlyargcount :], *only_named}
    refused = [keyword for keyword in keywords if keyword not in known and not code.co_flags & _VARKEYWORDS]
    required = list(in_order[bound + positional : len(in_order) - len(function.__defaults__ or ())])
    required += [name for name in only_named if name not in (function.__kwdefaults__ or ())]
    lacking = [name for name in required if name not in keywords]
    if refused:
        return f"takes no argument {refused[0]}"
    if bound + positional > len(in_order) and not code.co_flags & _VARARGS:
        return f"takes at most {len(in_order) - bound} arguments by position, and is given {positional}"
    return f"needs the argument {lacking[0]}" if lacking and is_whole else ""
