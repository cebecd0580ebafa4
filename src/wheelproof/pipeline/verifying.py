"""The `verify` step, one for each lock."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.formats.locks import read_lock
from wheelproof.formats.locks.vcs import hashed_part, vcs_pins
from wheelproof.locks.baseline import divergence
from wheelproof.locks.closure import Depth
from wheelproof.locks.other_tools import check_against_project
from wheelproof.locks.selection import VerifyJob, inputs_by_target
from wheelproof.locks.trees import Expander, Expansion, as_requirement, expand_inputs, stale_commits
from wheelproof.locks.verify import verify_on_own_indexes
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, by_cause, relock, target_order
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.pins import parse_requirement
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import counted, some
from wheelproof.project.context import Context
from wheelproof.project.identity import metadata_of
from wheelproof.project.main_lock import is_unreadable, pythons_in_range, read_tool_lock, targets_of
from wheelproof.project.planning import LockJob, input_options, target_inputs_for
from wheelproof.system.threads import parallel

_LOCKS_AT_ONCE = 4
_UNKNOWN = TargetInputs(is_partial=True)


def verify_locks(context: Context, jobs: Sequence[VerifyJob], *, after_lock_step: bool = False) -> None:
    """Verify the locks side by side."""
    if len(jobs) > 1:
        # One lock's pins can show a bucket to be open for another lock, whichever thread runs first.
        for job in jobs:
            lock = read_lock(job.path, context.project.reader)
            context.indexes.client.wanted_projects.update(pin.name for pin in lock.pins)
    verify = partial(_verify, context, after_lock_step=after_lock_step)
    parallel(verify, jobs, _LOCKS_AT_ONCE)


def verify_planned_locks(context: Context, jobs: Iterable[LockJob]) -> None:
    """Verify the locks that the `lock` step has just written or checked."""
    existing = []
    for job in jobs:
        if job.path.exists():
            existing.append(VerifyJob(job.path, [job.python], job.inputs))
    verify_locks(context, existing, after_lock_step=True)


def record_outages(step: Result, outages: Mapping[Target, str]) -> None:
    """Record why each of these targets was not checked in full."""
    for target, reason in outages.items():
        step.mark_incomplete(reason, target)


def _verify(context: Context, job: VerifyJob, *, after_lock_step: bool) -> None:
    settings = context.settings
    lock = read_lock(job.path, context.project.reader)
    options: list[Option] = []
    if job.inputs:
        context.indexes.remember_logins(job.inputs.requirements)
        options = input_options(context.project, job.inputs, job.pythons[0])
    inputs = _inputs(context, job, lock)
    depth = Depth(deep=settings.deep, audit=settings.audit, uploaded_before=settings.min_age)
    with context.step(StepKind.VERIFY, lock.path, inputs) as step:
        lock, inputs = verify_trees(context, step, job, lock, inputs)
        verification = verify_on_own_indexes(context.indexes, lock, inputs, options, depth)
        findings = verification.findings
        if after_lock_step:  # which has dealt with unused pins, on all of the lock's platforms
            findings = [finding for finding in findings if finding.code != Rule.UNUSED_PIN.code]
        step.add(_without_unnamed(context, job, lock, findings) if lock.tool else findings)
        if not is_unreadable(lock):
            targets = sorted(inputs.keys() & verification.closures.keys())
            step.add(check_against_project(context, lock, job.path, targets))
        if lock.header.is_ours:
            note_divergence(context, lock)
        if job.orphaned:
            step.add([job.orphaned])
        record_outages(step, verification.outages)
        step.reason = counted(len(lock.pins), "pin")


def _without_unnamed(context: Context, job: VerifyJob, lock: Lock, findings: Sequence[Finding]) -> list[Finding]:
    """An open range takes in Pythons that the project never named. Warnings that are only about those are one note."""
    settings = context.settings
    if settings.python or settings.chosen_pythons or not Python(NEWEST_MINOR + 1).satisfies(lock.requires_python):
        return list(findings)
    oldest = [python.minor for python in pythons_in_range(lock, NEWEST_MINOR)[:1]]
    named = metadata_of(job.path.parent).classified_minors or [NEWEST_MINOR - 1]
    newest = max([*named, *oldest, context.host.python.minor])
    unnamed = {
        identity: finding
        for identity, finding in by_cause(findings).items()
        if finding.severity == "warning" and finding.targets and target_order(finding.targets[0])[0] > newest
    }
    if unnamed:
        pythons = sorted({target_order(label)[0] for finding in unnamed.values() for label in finding.targets})
        packages = some(sorted({finding.package or lock.path for finding in unnamed.values()}))
        context.note(
            f"{lock.path} also allows Python {', '.join(f'3.{minor}' for minor in pythons)}, which the project "
            f"does not name; `--python 3.{pythons[-1]}` shows {counted(len(unnamed), 'warning')} there, on {packages}"
        )
    return [finding for finding in findings if finding.identity not in unnamed]


def note_divergence(context: Context, lock: Lock) -> None:
    """Say so if one of our locks pins other versions than the project's uv.lock, poetry.lock or pdm.lock."""
    theirs = read_tool_lock(context.project)
    if not theirs:
        return
    note = divergence(lock, theirs)
    if note and note not in context.collector.notes:
        context.note(note)


def _inputs(context: Context, job: VerifyJob, lock: Lock) -> dict[Target, TargetInputs | None]:
    if not (lock.tool or lock.requires_python or lock.environments) or is_unreadable(lock):
        return inputs_by_target(context.project, job, lock)

    targets = targets_of(context.project, lock, max(NEWEST_MINOR, context.host.python.minor))
    if not job.inputs:
        return dict.fromkeys(targets)
    return dict(target_inputs_for(context.project, job.inputs, targets, lock))


def verify_trees(
    context: Context, step: Result, job: VerifyJob, lock: Lock, inputs: Mapping[Target, TargetInputs | None]
) -> tuple[Lock, dict[Target, TargetInputs | None]]:
    """Check the VCS lock's commits. Returns the rest of the lock, and inputs that have the trees' dependencies."""
    if not lock.header.companion and not (lock.header.is_ours and _names_trees(context, job)):
        return lock, dict(inputs)
    expanded = dict(inputs)
    for target, given in inputs.items():
        expanded[target] = _UNKNOWN
        if not lock.header.is_ours:
            continue  # a VCS lock on its own, which has no dependencies in it
        try:
            expansion = _expand(context, job, lock, target, given)
        except Defect as defect:
            if not lock.problems:  # otherwise a damaged VCS lock is the cause
                step.add([finding.on(target) for finding in defect.findings])
        except Unavailable as outage:
            step.mark_incomplete(str(outage), target)
        else:
            _record(step, lock, target, expansion)
            expanded[target] = expansion.inputs
    _check_commits(context, step, lock, list(inputs))
    return hashed_part(lock), expanded


def _names_trees(context: Context, job: VerifyJob) -> bool:
    """Whether the lock's inputs may bring in a source tree."""
    if not job.inputs:
        return False
    if context.project.workspace or any(
        not isinstance(each.origin, Option) for each in context.project.sources().stated
    ):
        return True
    requires = [text for wheel in job.inputs.wheels for text in wheel.requires]
    return bool(job.inputs.trees) or any(parse_requirement(text).archive for text in requires)


def _expand(context: Context, job: VerifyJob, lock: Lock, target: Target, given: TargetInputs | None) -> Expansion:
    pins = vcs_pins(lock)
    expander = Expander(context.project, lock.options, kept=pins, frozen=lock, may_build=False)
    if job.inputs and given:
        return expand_inputs(expander, job.inputs, {target: given})[target]
    expander = replace(expander, inherited=pins)
    return expander.expand(replace(_UNKNOWN, overrides=lock.overrides), target, map(as_requirement, pins))


def _record(step: Result, lock: Lock, target: Target, expansion: Expansion) -> None:
    if not lock.problems:
        step.add(list(stale_commits(lock, {target: expansion})))
    for tree in expansion.trees.values():
        if tree.pin and not tree.is_read:
            message = f"only a build can tell what {tree.package.name} needs, so the lock's comments were trusted"
            hint = relock("run {}, which asks its backend", "--check")
            step.add([Rule.UNVERIFIED.at(tree.requirement, message, hint).on(target)])


def _check_commits(context: Context, step: Result, lock: Lock, targets: list[Target]) -> None:
    """Ask each repository itself: the cache knows what a commit held, and not whether it is still there."""
    for pin in vcs_pins(lock):
        users = [target for target in targets if target.ever_matches(pin.marker)]
        if not users:
            continue
        try:
            assert context.project.reader.trees
            context.project.reader.trees.require_commit(as_requirement(pin))
        except Defect as defect:
            step.add([finding.on(*users) for finding in defect.findings])
        except Unavailable as outage:
            for target in users:
                step.mark_incomplete(str(outage), target)
