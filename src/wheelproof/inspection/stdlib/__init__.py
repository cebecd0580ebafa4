"""What the standard library has on each target.

Each answer is True, False, or None where it is not certain: it depends on how Python was built, on the patch release,
or the table does not list it. scripts/generate_stdlib.py writes the table.
"""

from wheelproof.inspection.stdlib import table
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.model.targets import Target

__all__ = ["NEWEST_MINOR", "has_attribute", "has_module", "has_name", "is_standard", "is_subscriptable"]


def is_standard(top_level_name: str) -> bool:
    """Whether any Python has this module, on any platform."""
    return top_level_name in table.modules()


def has_module(module: str, target: Target) -> bool | None:
    """Whether importing it works there. `pty` is shipped on Windows, but cannot be imported."""
    parent, _, _ = module.rpartition(".")
    if parent and has_module(parent, target) is False:
        return False
    section = table.modules().get(module)
    if section is None:
        return None
    return table.answer(section.marks, target)


def has_name(module: str, name: str, target: Target) -> bool | None:
    """Whether `from module import name` works there. The name may be a submodule."""
    marks = table.entries(module).get(name)
    if marks is None:
        submodule = f"{module}.{name}"
        return has_module(submodule, target) if submodule in table.modules() else None
    if has_module(module, target) is False:
        return False
    return table.answer(marks, target)


def is_subscriptable(module: str, name: str, target: Target) -> bool | None:
    """Whether a class takes `[...]` there. Only classes on which the targets differ are listed."""
    return _listed(module, name + table.SUBSCRIPT, target)


def has_attribute(module: str, class_name: str, attribute: str, target: Target) -> bool | None:
    """Whether the class itself has it there. Only attributes on which the targets differ are listed."""
    return _listed(module, f"{class_name}.{attribute}", target)


def _listed(module: str, entry: str, target: Target) -> bool | None:
    marks = table.entries(module).get(entry)
    if marks is None:
        return None
    return table.answer(marks, target)
