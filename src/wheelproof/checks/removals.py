"""With `against`: nothing that users of an earlier release could rely on is gone."""

from collections.abc import Iterator
from pathlib import Path

from wheelproof.analysis.import_names import VENDOR_FOLDERS
from wheelproof.analysis.module_names import is_private, parent_of
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.plan import Plan
from wheelproof.dist.archive import open_archive
from wheelproof.dist.paths import is_test_path
from wheelproof.dist.published import previous_wheel
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.report import StepKind
from wheelproof.model.results import CONTENTS, Result
from wheelproof.project.context import Context, shared


def check_removals(plan: Plan, context: Context) -> Iterator[Result]:
    against = context.settings.against
    for wheel in plan.wheels if against else ():
        with Result(StepKind.COMPARE, wheel.filename) as result:
            earlier = last_release(context, wheel) if against == "latest" else _listed(Path(against or ""))
            if earlier and earlier.name == wheel.name:
                result.add(removals(earlier, wheel))
                result.reason = f"with {earlier.filename}"
            else:
                result.skip(f"there is no earlier wheel of {wheel.name}")
        yield result
        if result.findings:
            yield Result(claims=[CONTENTS], package=wheel.name, how="read", findings=result.findings)


@shared
def last_release(context: Context, wheel: Wheel) -> Wheel | None:
    """The most similar wheel of the release before. Raises Unavailable if it cannot be had."""
    path = previous_wheel(context.indexes.pool(), wheel.package)
    return _listed(path) if path else None


def _listed(path: Path) -> Wheel:
    try:
        return Wheel(open_archive(read_wheel(path), scan=False))
    except Defect as defect:
        raise Unavailable(f"the earlier release cannot be read: {defect}") from None


def removals(old: Wheel, new: Wheel) -> Iterator[Finding]:
    """What users of the earlier release could rely on, and this one lacks."""
    before = old.archive.package
    package = new.archive.package
    gone = f"was in {before.name} {before.version}, and is gone"
    for name in sorted(old.modules.keys() - new.modules.keys()):
        parent = parent_of(name)
        is_outermost = not parent or parent in new.modules
        if is_outermost and _is_public(old, name):
            yield Rule.MODULE_REMOVED.at(package, f"{name} {gone}", module=name)
    present = {(point.group, point.name) for point in new.archive.entry_points}
    for point in old.archive.entry_points:
        if (point.group, point.name) not in present:
            yield Rule.MODULE_REMOVED.at(package, f"{point} {gone}")
    for extra in sorted(before.extras - package.extras):
        yield Rule.MODULE_REMOVED.at(package, f"the extra {extra} {gone}")


def _is_public(wheel: Wheel, name: str) -> bool:
    if is_private(name) or VENDOR_FOLDERS.search(name):
        return False
    if is_test_path(wheel.modules[name].path or ""):
        return False
    return not wheel.why_not_imported(name.removesuffix(".__main__"))
