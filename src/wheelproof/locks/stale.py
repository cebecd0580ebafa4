"""Whether a lock is stale: make it in memory, as `lock` would, and compare."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from wheelproof.formats.locks.vcs import hashed_part
from wheelproof.locks.baseline import Baseline, platforms_for
from wheelproof.locks.closure import Depth
from wheelproof.locks.closure_checks import as_stale
from wheelproof.locks.diff import content_differences, pin_differences
from wheelproof.locks.regenerate import Batch, NewLock, regenerate
from wheelproof.locks.solve import LockOptions
from wheelproof.locks.verify import verify_on_own_indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Place
from wheelproof.model.locks import VIA_SETTINGS, Header, Lock, Option
from wheelproof.model.pins import Pin
from wheelproof.model.releases import BinaryPolicy
from wheelproof.model.report import Change
from wheelproof.model.targets import Platform, Target
from wheelproof.model.text import some
from wheelproof.project.context import Context
from wheelproof.project.planning import LockJob
from wheelproof.project.project import Project
from wheelproof.system.files import shown

_CURED_BY_LOCKING = {Rule.DEPENDENCY_MISSING.code, Rule.DEPENDENCY_CONFLICT.code, Rule.TOO_NEW.code}
_FIXES_THAT_ASK_FOR_A_TARGET = {Rule.NO_INSTALLABLE_FILE.fix, Rule.PYTHON_EXCLUDED.fix}


def require_current(
    context: Context, job: LockJob, old: Lock | None, platforms: Collection[Platform], *, quick: bool
) -> None:
    """Raise Defect if `lock` would change the lock, or if it lacks one of the `platforms`.

    A `quick` check trusts the cache, and is the whole run, so it verifies the lock too. It cannot see a yank.
    """
    project = context.project
    if not old:
        raise Defect(Rule.STALE.at(Place(shown(job.path)), f"{shown(job.path)} does not exist"))
    if old.header.companion and old.problems:
        raise Defect(*old.problems)  # each git requirement would be reported too
    if old.header.is_ours and old.header.python and old.header.python.covers(job.python):
        job = replace(job, python=old.header.python)
    if old.header.is_ours and job.inputs:
        _require_same_settings(old, job.inputs.header)
    baseline = Baseline(old, None, sorted({*platforms, *platforms_for(project, job.python, old)}))
    lock_options = LockOptions(is_ignored=project.settings.is_ignored, is_frozen=True, trusts_cache=quick)
    try:
        new = regenerate(job, baseline, Batch(), context, lock_options)
    except Defect as defect:
        raise Defect(*(_reworded(finding, old, project, quick=quick) for finding in defect.findings)) from None
    if findings := list(_differences(old, new, platforms, job.targets(baseline.platforms))):
        raise Defect(*findings)
    if quick:
        depth = Depth(trusts_cache=True)
        verification = verify_on_own_indexes(context.indexes, hashed_part(old), new.inputs, new.options, depth)
        errors = list(filter(is_blocking, verification.findings))
        if not all(map(project.settings.is_ignored, errors)):
            raise Defect(*(_reworded(finding, old, project, quick=quick) for finding in errors))
        if verification.outages:
            raise Unavailable(next(iter(verification.outages.values())))


def is_blocking(finding: Finding) -> bool:
    """Whether it is an error other than a yank, which only `verify` reports."""
    return finding.severity == "error" and finding.code != Rule.YANKED.code


def _reworded(finding: Finding, old: Lock, project: Project, *, quick: bool) -> Finding:
    """An error in the old pins is `stale` if locking again is its fix, unless a `verify` step will report it too."""
    has_new_policy = BinaryPolicy.of([*old.options, *project.settings.binary_options()]) != BinaryPolicy.of(old.options)
    if (quick and finding.code in _CURED_BY_LOCKING) or (
        has_new_policy and finding.code == Rule.NO_INSTALLABLE_FILE.code
    ):
        return as_stale(finding)
    if quick and finding.fix in _FIXES_THAT_ASK_FOR_A_TARGET:
        return finding.with_fix(Rule.STALE.fix)  # the check's targets are already those that `lock` would take
    return finding


def _require_same_settings(old: Lock, wanted: Header) -> None:
    """One changed setting can change many pins, and is the one cause of it."""
    if old.header.overriding != wanted.overriding:
        raise Defect(Rule.STALE.at(Place(old.path), f"{old.path} was made with other overrides or exclusions"))
    if old.header.keeps_extras != wanted.keeps_extras:
        raise Defect(Rule.STALE.at(Place(old.path), f"{old.path} was made with another strip-extras setting"))


def _differences(
    old: Lock, new: NewLock, platforms: Collection[Platform], targets: Collection[Target]
) -> Iterator[Finding]:
    """What `lock` would change, but for comments, and for what only this run's flags ask of it."""
    if old.header.is_ours:
        changes = content_differences(_without_flags(hashed_part(old)), _without_flags(new.lock))
        if old.header.python != new.lock.header.python:
            yield Rule.STALE.at(Place(old.path), f"{old.path} was made for Python {old.header.python}")
        if absent := [str(platform) for platform in platforms if platform not in old.header.platforms]:
            yield Rule.STALE.at(Place(old.path), f"{old.path} was not made for {some(absent)}")
    else:  # another tool spells its markers and options in its own way, and may serve more Pythons
        pins = tuple(pin for pin in old.pins if any(target.ever_matches(pin.marker) for target in targets))
        changes = [each for each in pin_differences(replace(old, pins=pins), new.lock) if each.old != each.new]
    names = {pin.name for pin in (*old.pins, *new.lock.pins, *new.vcs_lock.pins)}
    for change in (*changes, *new.vcs_lock.changes):
        package = change.package if change.package in names else None
        yield Rule.STALE.at(_place_of(change, old), _described(change), package=package)


def _without_flags(lock: Lock) -> Lock:
    return replace(lock, options=tuple(option for option in lock.options if VIA_SETTINGS not in option.via))


def _place_of(change: Change, old: Lock) -> Place:
    lines: Iterable[Pin | Option] = (*old.pins, *old.options)
    return next((line.place for line in lines if line.name == change.package and line.place), Place(old.path))


def _described(change: Change) -> str:
    subject = f"{change.package} {change.old}"
    if change.new is None:
        return f"{subject} is in the lock, but nothing asks for it"
    if change.old is None:
        return f"the lock lacks {change.package} {change.new}"
    if change.old != change.new:
        return f"{subject} would become {change.new}"
    return f"{subject} would change: {change.reason or 'it gets other hashes'}"
