"""Describe the standard library of the Python that runs this file, which may be as old as 3.8.

Usage: python -I -S generate_stdlib_probe.py QUESTION.json ANSWER.json

The question has `modules`, each with names to try besides those that `dir()` lists, and `explore`, which asks for
every other module too. It may have `calls`: for each module, callables without a signature and keywords to try on them.
"""

import ast
import builtins
import functools
import importlib
import inspect
import json
import os
import pkgutil
import platform
import re
import site
import sys
import types
import warnings

# Tests, examples, files of one build, and modules that act when they are imported.
LEFT_OUT = re.compile(
    r"(^|\.)(tests?|__main__)($|\.)|^(_?xx|_test|__p?hello|_sysconfig_?(data|vars)|_ctypes_test|sitecustomize)"
    r"|^(antigravity|this|idlelib|turtledemo|_wmi)$"
)
# These stand among a callable's keywords when it may take others too.
ANY_KEYWORD = "**"
NO_SIGNATURE = "?"
PLAIN_TYPES = (bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)
MOST_POSITIONALS = 4
REFUSAL = "takes no keyword arguments|'{0}' is an invalid keyword argument|unexpected keyword argument '{0}'"
TOO_FEW = re.compile(r"missing required|at least \d+ (positional )?argument|exactly \d+ positional argument")


class Inert:
    """An argument that nothing can act on: it is no path, number, callable or truth value."""

    def __bool__(self):
        raise TypeError("Inert has no truth value")


def shipped_modules():
    folders = [folder for folder in sys.path if os.path.isdir(folder)]
    return {*sys.builtin_module_names, *(found.name for found in pkgutil.iter_modules(folders))}


def import_all(names, *, explore):
    """Give the modules that can be imported, and for each of the others the module that was missing."""
    imported = {}
    failed = {}
    waiting = sorted({*names, *shipped_modules()} if explore else names)
    while waiting:
        name = waiting.pop()
        if name in imported or name in failed or LEFT_OUT.search(name):
            continue
        try:
            imported[name] = importlib.import_module(name)
        except Exception as error:
            failed[name] = getattr(error, "name", None) or name
            continue
        if explore:
            folders = vars(imported[name]).get("__path__", [])
            waiting.extend(found.name for found in pkgutil.iter_modules(folders, name + "."))
    return imported, failed


def values_of(module, asked):
    values = {}
    for name in {*dir(module), *asked}:
        try:
            values[name] = getattr(module, name)
        except Exception:
            continue
    return values


def attributes_of(cls):
    """An enum's `dir()` hides most of what it has."""
    names = set()
    for base in (*cls.__mro__, *type(cls).__mro__):
        names.update(vars(base))
    names.update(vars(cls).get("_member_map_", ()))
    return sorted(name for name in names if not name.startswith("_"))


def is_subscriptable(value):
    if value is type:
        return hasattr(types, "GenericAlias")
    return hasattr(type(value), "__getitem__") or (isinstance(value, type) and hasattr(value, "__class_getitem__"))


def package_of(name):
    return str(name).partition(".")[0].lstrip("_")


def is_borrowed(value, module):
    """Whether it is a function or a class that the module imported from another package."""
    is_definition = isinstance(value, (type, types.FunctionType, types.BuiltinFunctionType))
    return is_definition and package_of(value.__module__) != package_of(module.__name__)


def keywords_in_code(function):
    """`inspect.signature` would believe `__wrapped__` and `__signature__`, which need not say what a call takes."""
    code = function.__code__
    names = list(code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount])
    # Python 3.10 keeps `loop` in asyncio's constructors, with this default, only to refuse it.
    marker = getattr(sys.modules.get("asyncio.mixins"), "_marker", Inert)
    if (function.__kwdefaults__ or {}).get("loop") is marker:
        names.remove("loop")
    return [*names, ANY_KEYWORD] if code.co_flags & inspect.CO_VARKEYWORDS else names


def keywords_in_text(value):
    """What the signature of something written in C says."""
    text = re.sub(r"\$\w+", "self", getattr(value, "__text_signature__", None) or "")
    try:
        arguments = ast.parse(f"def f{text.replace('<unrepresentable>', '...')}: ...").body[0].args
    except SyntaxError:
        return [NO_SIGNATURE]
    names = [argument.arg for argument in (*arguments.args, *arguments.kwonlyargs)]
    return [*names, ANY_KEYWORD] if arguments.kwarg else names


def keywords_of_class(cls):
    """The first step that is written in Python decides. If that takes anything, it may make another class."""
    steps = (type(cls).__call__, cls.__new__, cls.__init__)
    found = [keywords_in_code(step) for step in steps if isinstance(step, types.FunctionType)]
    if not found:
        return keywords_in_text(cls)
    return [name for names in found for name in names] if ANY_KEYWORD in found[0] else found[0]


def keywords_of(value):
    if isinstance(value, types.MethodType):
        return keywords_of(value.__func__)
    if isinstance(value, types.FunctionType):
        return keywords_in_code(value)
    if isinstance(value, type):
        return keywords_of_class(value)
    if isinstance(value, (types.BuiltinFunctionType, types.MethodDescriptorType)):
        return keywords_in_text(value)
    return [ANY_KEYWORD]


def signatures_of(values):
    """The keywords of each public function, class and `Class.method`."""
    public = {name: value for name, value in values.items() if not name.startswith("_")}
    for name, value in list(public.items()):
        if isinstance(value, type):
            public.update({f"{name}.{member}": getattr(value, member, None) for member in attributes_of(value)})
    return {name: keywords_of(value) for name, value in public.items() if callable(value)}


def try_keyword(function, keyword):
    """Whether a C callable takes it, or None. Its parser misses positional arguments before it looks at keywords."""
    if isinstance(function, types.MethodDescriptorType):
        if function.__objclass__ not in PLAIN_TYPES:
            return None
        function = functools.partial(function, function.__objclass__())
    for count in range(MOST_POSITIONALS + 1):
        try:
            function(*[Inert()] * count, **{keyword: Inert()})
        except Exception as error:
            if isinstance(error, TypeError) and re.search(REFUSAL.format(keyword), str(error)):
                return False
            if not TOO_FEW.search(str(error)):
                return None
        else:
            return True
    return None


def try_calls(module, calls):
    return {
        f"{name}({keyword})": try_keyword(functools.reduce(getattr, name.split("."), module), keyword)
        for name, keywords in calls.items()
        for keyword in keywords
    }


def describe(module, asked):
    values = values_of(module, asked)
    return {
        "names": sorted(values),
        "modules": [name for name, value in values.items() if isinstance(value, types.ModuleType)],
        "borrowed": [name for name, value in values.items() if is_borrowed(value, module)],
        "classes": {name: attributes_of(value) for name, value in values.items() if isinstance(value, type)},
        "subscriptable": [name for name, value in values.items() if is_subscriptable(value)],
        "signatures": signatures_of(values),
        "is_dynamic": hasattr(module, "__getattr__") or type(module) is not types.ModuleType,
    }


def main(question_path, answer_path):
    warnings.simplefilter("ignore")
    warnings.showwarning = lambda *arguments, **keywords: None
    sys.modules["_wmi"] = None  # it crashes under Wine
    for add_builtins in (site.setquit, site.setcopyright, site.sethelper):
        add_builtins()
    with open(question_path, encoding="utf-8") as file:
        question = json.load(file)
    imported, failed = import_all(question["modules"], explore=question["explore"])
    vars(builtins).pop("_", None)
    answer = {
        "platform": sys.platform,
        "version": platform.python_version(),
        "failed": failed,
        "modules": {name: describe(module, question["modules"].get(name, ())) for name, module in imported.items()},
        "tried": {name: try_calls(imported[name], calls) for name, calls in question.get("calls", {}).items()},
    }
    with open(answer_path, "w", encoding="utf-8") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
