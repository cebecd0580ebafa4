"""Comparing a wheel with an earlier release."""

from collections.abc import Iterator

from wheelproof.artifacts import names
from wheelproof.artifacts.modules import Modules, is_private, parent_of
from wheelproof.artifacts.paths import is_test_path
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding


def removals(old: Modules, new: Modules) -> Iterator[Finding]:
    """What users of the earlier release could rely on, and this one lacks."""
    before = old.archive.wheel
    wheel = new.archive.wheel
    gone = f"was in {before.name} {before.version}, and is gone"
    for name in sorted(old.all.keys() - new.all.keys()):
        parent = parent_of(name)
        is_outermost = not parent or parent in new.all
        if is_outermost and _is_public(old, name):
            yield Rule.MODULE_REMOVED.at(wheel, f"{name} {gone}", module=name)
    present = {(point.group, point.name) for point in new.archive.entry_points}
    for point in old.archive.entry_points:
        if (point.group, point.name) not in present:
            yield Rule.MODULE_REMOVED.at(wheel, f"{point} {gone}")
    for extra in sorted(before.extras - wheel.extras):
        yield Rule.MODULE_REMOVED.at(wheel, f"the extra {extra} {gone}")


def _is_public(modules: Modules, name: str) -> bool:
    if is_private(name) or names.VENDOR_FOLDERS.search(name):
        return False
    if is_test_path(modules.all[name].path or ""):
        return False
    return not modules.why_not_imported(name.removesuffix(".__main__"))
