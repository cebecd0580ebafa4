"""Describe the standard library of the Python that runs this file, which may be as old as 3.8.

Usage: python -I -S generate_stdlib_probe.py QUESTION.json ANSWER.json

The question has `modules`, each with names to try besides those that `dir()` lists, and `explore`, which asks for
every other module too.
"""

import builtins
import importlib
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


def describe(module, asked):
    values = values_of(module, asked)
    return {
        "names": sorted(values),
        "modules": [name for name, value in values.items() if isinstance(value, types.ModuleType)],
        "borrowed": [name for name, value in values.items() if is_borrowed(value, module)],
        "classes": {name: attributes_of(value) for name, value in values.items() if isinstance(value, type)},
        "subscriptable": [name for name, value in values.items() if is_subscriptable(value)],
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
    }
    with open(answer_path, "w", encoding="utf-8") as file:
        json.dump(answer, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
