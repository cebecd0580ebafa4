"""The `verify` step, and the check for drift that `lock --check` and `run --locked` make."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.formats.lockfile import read_lock
from wheelproof.locking.move import is_interrupted
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import CARRIED, LocalPackage, Lock, Option, TargetInputs
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import counted, some
from wheelproof.model.via import ViaKind
from wheelproof.project.inputs import LockInputs, read_inputs
from wheelproof.project.layout import LockSpec, header_of
from wheelproof.project.planning import LockJob, lock_inputs_for, plan, target_inputs_for
from wheelproof.report.collector import OpenStep
from wheelproof.system.files import shown
from wheelproof.system.threads import parallel
from wheelproof.verifying.checks import as_stale
from wheelproof.verifying.evidence import Depth
from wheelproof.verifying.verification import verify_lock

LEFT_ALONE = "no wheel was named, and the project has no static dependencies to stand in for it"
_DRIFT = {rule.code for rule in (Rule.STALE, Rule.UNUSED_PIN)}
_CLOSURE = {rule.code for rule in (Rule.DEPENDENCY_MISSING, Rule.DEPENDENCY_CONFLICT)}
_SIDE_BY_SIDE = 4


def verify_into(
    session: Session,
    step: OpenStep,
    lock: Lock,
    inputs: Mapping[Target, TargetInputs | None],
    known: Sequence[Option] = (),
    depth: Depth | None = None,
) -> None:
    """`known` has the option lines of the lock's inputs."""
    verdict = verify_lock(session.indexes.pool(lock.options, known), lock, inputs, depth or Depth())
    step.add(verdict.findings)
    step.outages |= {str(target): reason for target, reason in verdict.outages.items()}
    for option in session.indexes.choice.overriding(lock.options, (line for line in known if line.via)):
        message = f"{lock.path} names the index {option.written}, which is not a configured one"
        step.add([Rule.INDEX_OVERRIDE.at(option.place, message)])


def verify_file(
    session: Session, path: Path, pythons: Sequence[Python], sources: LockInputs | None, *, after_check: bool = False
) -> None:
    settings, lock = session.settings, read_lock(path, session.project.reader)
    platforms = session.project.platforms([lock.header])
    inputs: dict[Target, TargetInputs | None] = {}
    if sources:
        session.indexes.remember_logins(sources.requirements)
    for python in pythons:
        targets = [Target(python, platform) for platform in platforms]
        inputs |= target_inputs_for(session.project, sources, targets, lock) if sources else dict.fromkeys(targets)
    with session.step("verify", lock.path, inputs) as step:
        depth = Depth(settings.deep, settings.audit, settings.min_age)
        verify_into(session, step, lock, inputs, sources.options if sources else (), depth)
        step.reason = counted(len(lock.pins), "pin")
        if after_check:  # which has judged spare pins, on all of the lock's platforms
            step.findings[:] = [finding for finding in step.findings if finding.code != Rule.UNUSED_PIN.code]


def verify_jobs(session: Session, jobs: Iterable[LockJob]) -> None:
    existing = [job for job in jobs if job.path.exists()]
    parallel(
        lambda job: verify_file(session, job.path, [job.python], job.sources, after_check=True), existing, _SIDE_BY_SIDE
    )


def verify_named(session: Session, paths: Sequence[Path], inputs: Sequence[Path]) -> None:
    """The named locks; or with none, every lock of the project, each with its own inputs."""
    layout, settings = session.layout, session.settings
    specs = layout.specs()
    given = read_inputs(LockSpec("", tuple(inputs)), layout, session.project.reader, []) if inputs else None
    owners = {} if paths else {path: spec for spec in specs for path in layout.existing(spec)}
    everything = list(dict.fromkeys(paths or [*owners, *layout.files()]))
    if not everything:
        raise UsageError(f"there is no lock in {shown(layout.folder)}: name one, or run `wheelproof lock`")
    headers = {path: header_of(path) for path in everything}
    own = {header.python for header in headers.values()}
    jobs = []
    for path, header in headers.items():
        pythons = list(settings.chosen_pythons) or ([header.python] if header.python else session.project.pythons([]))
        if header.python and settings.chosen_pythons and (not paths or len(paths) > 1):
            # Among several locks, a Python goes to the one that was made for it.
            pythons = [p for p in pythons if p == header.python or (p not in own and p.series == header.python)]
            pythons += [p for p in settings.chosen_pythons if paths and own.isdisjoint((p, p.series))]
        jobs += [(path, pythons)] if pythons else []
    if unserved := set(settings.chosen_pythons).difference(*(pythons for _, pythons in jobs)):
        raise UsageError(f"there is no lock for Python {min(unserved)} in {shown(layout.folder)}")
    sources = {
        spec: lock_inputs_for(session.project, spec, specs, ()) for spec in dict.fromkeys(owners.values()) if not given
    }

    def verify(job: tuple[Path, list[Python]]) -> None:
        verify_file(session, *job, given or (sources[owners[job[0]]] if job[0] in owners else None))

    parallel(verify, jobs, _SIDE_BY_SIDE)


def check_jobs(session: Session, jobs: Sequence[LockJob], only: LockSpec | None, *, quick: bool) -> None:
    """`quick` trusts the cache, and is the whole run. Otherwise `verify` follows, and reports all but the drift."""
    if is_interrupted(lock_folders(session, only)):
        with session.step("lock"):
            raise Defect(Rule.STALE.at(None, "a run was killed while it moved locks into place, so they may be mixed"))
    for job in jobs:
        if job.sources:
            job.sources.require_hashable()
            _check(session, job, job.sources, quick)
        else:
            session.collector.record("lock", "skipped", LEFT_ALONE, shown(job.path))
    if quick and not any(job.sources for job in jobs):
        session.collector.record("lock", "incomplete", "no lock could be compared with its inputs: pass --wheel")


def _check(session: Session, job: LockJob, sources: LockInputs, quick: bool) -> None:
    lock = read_lock(job.path, session.project.reader) if job.path.exists() else None
    checked = job.targets(session.project.platforms([lock.header] if lock else []))
    with session.step("lock", shown(job.path), checked) as step:
        if not lock:
            raise Defect(Rule.STALE.at(Place(shown(job.path)), f"{shown(job.path)} does not exist"))
        recorded = job.targets(lock.header.platforms)
        inputs = target_inputs_for(session.project, sources, list(dict.fromkeys([*checked, *recorded])), lock)
        index = session.indexes.pool(lock.options, sources.options, trust_cache=quick)
        verdict = verify_lock(index, lock, inputs, Depth(exact=True))
        names = set(step.targets)
        for finding in verdict.findings:
            if finding.code == Rule.UNUSED_PIN.code:
                step.add([as_stale(finding).on()])
            elif finding.targets and names.isdisjoint(finding.targets):
                continue
            elif finding.code in _DRIFT or (quick and finding.code in _CLOSURE):
                step.add([as_stale(finding)])
            elif quick and finding.severity == "error" and finding.code != Rule.YANKED.code:
                step.add([finding])
        step.outages |= {str(target): reason for target, reason in verdict.outages.items() if quick}
        if lock.header.is_ours and not any(finding.code == Rule.STALE.code for finding in step.findings):
            step.add(_outdated(session, lock, sources, list(inputs)))
        step.reason = "current"


def _outdated(session: Session, lock: Lock, sources: LockInputs, targets: list[Target]) -> Iterator[Finding]:
    """Drift that leaves every need met, and that `lock` would still put right."""
    configured, place = session.settings.platforms, Place(lock.path)
    if absent := [str(platform) for platform in configured if platform not in lock.header.platforms]:
        yield Rule.STALE.at(place, f"{lock.path} was not made for {some(absent)}, which the settings name")
    for pin in lock.pins:
        if not any(target.matches(pin.marker) for target in targets):
            yield Rule.STALE.at(pin, f"{pin} applies on none of the lock's platforms")
    wanted = {option.identity: option for option in sources.options if option.name in CARRIED}
    present = {option.identity: option for option in lock.options}
    for identity in wanted.keys() - present.keys():
        yield Rule.STALE.at(wanted[identity].place, f"{lock.path} lacks this input's {identity[0]} line")
    for identity in present.keys() - wanted.keys():
        if any(source.kind is ViaKind.INPUT for source in present[identity].via):
            yield Rule.STALE.at(
                present[identity].place, f"{lock.path} has a {identity[0]} line that its inputs no longer do"
            )


def require_jobs(session: Session, jobs: list[LockJob]) -> list[LockJob]:
    if not jobs and not session.collector.steps:
        folder = shown(session.layout.inputs_folder)
        raise UsageError(
            f"there is nothing to lock: add {folder}/NAME.in, name an input, pass --wheel, or run `wheelproof init`"
        )
    return jobs


def lock_folders(session: Session, only: LockSpec | None) -> set[Path]:
    layout = session.layout
    return {layout.template(spec).parent for spec in (*layout.specs(), *filter(None, [only]))}


def planned_jobs(
    session: Session, wheels: Sequence[LocalPackage], only: LockSpec | None = None, *, writing: bool = False
) -> list[LockJob]:
    """Plan the run's locks, and record those that the wheel's Requires-Python rules out."""
    planned = plan(session.project, wheels, only, writing=writing)
    for path, reason in planned.excluded.items():
        session.collector.record("lock", "skipped", reason, shown(path))
    for job in planned.jobs:
        if job.sources:
            session.indexes.remember_logins(job.sources.requirements)
    return planned.jobs
