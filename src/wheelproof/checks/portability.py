"""The wheel's source works on the targets where it is not run. Where it is run, the run decides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from wheelproof.analysis.file_names import unportable_names
from wheelproof.analysis.importing.reading import Reading
from wheelproof.analysis.opened_files import missing_files, undecodable_files
from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.imports.check import as_claimed, imports_in, read_for
from wheelproof.checks.imports.judging import Imports
from wheelproof.checks.plan import Plan, SupportedTargets
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.model.targets import Target
from wheelproof.project.context import Context
from wheelproof.testenv.environment import is_installed

_ONLY_READ = "only read, not run"


def check_portability(plan: Plan, context: Context) -> Iterator[Result]:
    for wheel, supported in plan.targets.items():
        yield from _check(plan, context, wheel, supported)


def _check(plan: Plan, context: Context, wheel: Wheel, supported: SupportedTargets) -> Iterator[Result]:
    reading = read_for(context, plan.subjects[wheel], tuple(supported.targets))  # while the imports run
    runs = _runs(plan, context, wheel)
    unknown = [target for target in supported.targets if target.python.minor > NEWEST_MINOR and target not in runs]
    only_read = [target for target in supported.targets if target not in runs and target not in unknown]

    def result_for(step: StepKind, targets: Sequence[Target]) -> Result:
        claims = supported.claims(targets)
        return Result(step, wheel.filename, targets, claims, wheel.name, "read")

    with result_for(StepKind.READ, only_read) as read:
        read.reason = _ONLY_READ
        read.unclaimed = supported.unclaimed
        read.add(_predictions(plan, context, wheel, reading, runs))
        read.add(undecodable_files(wheel, supported.targets, context.settings.why_skipped))
        read.findings += unportable_names(wheel.archive, supported.targets)  # which no run is needed to prove
    if runs and all(imports.is_unusable and imports.findings for imports in runs.values()):
        read.skip("it does not import where it was run")  # so it shows nothing that reading finds nothing
    read.skipped_modules = wheel.unread
    unseen = [finding for finding in read.findings if set(finding.targets) & set(map(str, runs))]
    if only_read:
        yield read
    if unseen:
        yield replace(result_for(StepKind.INSPECT, list(runs)), findings=unseen)
    if unknown:
        yield result_for(StepKind.READ, unknown).skip(
            f"the standard library is known only up to Python 3.{NEWEST_MINOR}"
        )


def _runs(plan: Plan, context: Context, wheel: Wheel) -> dict[Target, Imports]:
    """The targets on which every module was tried."""
    specs = [spec for spec in plan.environments_of(wheel) if is_installed(context, spec)]
    runs = {target: imports_in(context, spec) for spec in specs for target in spec.covers}
    return {target: imports for target, imports in runs.items() if not imports.outage}


def _predictions(
    plan: Plan, context: Context, wheel: Wheel, reading: Reading, runs: Mapping[Target, Imports]
) -> Iterator[Finding]:
    """What reading finds, less what a run has settled. Where a run failed at the line, its finding stands in."""
    targets = plan.targets[wheel].targets
    opened = missing_files(wheel, context.settings.why_skipped)
    ran = set(map(str, runs))
    failed: dict[tuple[str | None, int | None], Finding] = {
        (finding.file, finding.line): as_claimed(plan, context, spec, finding)
        for spec in plan.environments_of(wheel)
        for finding in (imports_in(context, spec).findings if is_installed(context, spec) else ())
        if finding.line and finding.code != Rule.IMPORT_SIDE_EFFECT.code
    }

    def is_settled(finding: Finding) -> bool:
        """A package's `__main__` is never imported, and nor is a function's body."""
        is_seen = finding not in reading.in_functions and not (finding.module or "").endswith(".__main__")
        return is_seen and ran.issuperset(finding.targets)

    standing = [finding for finding in reading.findings if not is_settled(finding)]
    for finding in opened.at_import:  # importing on any target settles these for all
        is_imported = any(finding.module not in imports.skipped for imports in runs.values())
        if not is_imported or (finding.file, finding.line) in failed:
            standing += [finding.on(target) for target in targets]
    standing += [finding.on(target) for finding in opened.later for target in targets]
    for finding in standing:
        yield failed.get((finding.file, finding.line), finding).on(*finding.targets)
