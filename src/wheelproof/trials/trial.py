"""One wheel on one interpreter: install it, import it, then run the user's commands and tests.

A trial returns its stages and records nothing, so a caller can run one again with other pins.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from wheelproof.artifacts.modules import Modules, module_of
from wheelproof.artifacts.startup import python_scripts
from wheelproof.inspection.payload import purpose
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.context import TrialContext
from wheelproof.trials.duties import Duties
from wheelproof.trials.hooks import check_hooks, customizers
from wheelproof.trials.imports import Imports, check_imports
from wheelproof.trials.installing import Installation, empty_environment, fetch, install
from wheelproof.trials.pins import PinChoice
from wheelproof.trials.plan import Plan
from wheelproof.trials.scripts import check_script
from wheelproof.trials.stages import Stage, running, with_extra
from wheelproof.trials.starting import Starter
from wheelproof.trials.suite import run_all_tests
from wheelproof.trials.sweep import Sweep
from wheelproof.trials.user_commands import run_commands


@dataclass(frozen=True)
class Trial:
    modules: Modules
    interpreter: Interpreter
    pins: PinChoice
    extras: Sequence[str] = ()  # each gets an environment of its own
    duties: Duties = field(default_factory=Duties)
    siblings: Sequence[Modules] = ()  # the other projects' wheels under test
    keep: bool = False
    together: bool = False  # see Sweep

    @property
    def context(self) -> TrialContext:
        return self.pins.context

    def subject(self, extra: str = "") -> str:
        name = self.modules.archive.path.name
        if extra:
            return f"{name}[{extra}]"
        return name


def run_trial(trial: Trial) -> list[Stage]:
    installing, installation = install_wheel(trial)
    if trial.duties.note:
        installing.notes.append(trial.duties.note)
    if not installation:
        return [installing]
    importing, imports = import_modules(trial, installation)
    stages = [installing, importing, *_user_checks(trial, installation, importing)]
    for found in parallel(lambda extra: try_extra(trial, extra, imports), trial.extras, trial.context.jobs):
        stages += found
    return stages


def try_extra(trial: Trial, extra: str, without_extra: Imports) -> list[Stage]:
    """Install and import the wheel with one extra. Only what differs from `without_extra` is reported."""
    installing, installation = install_wheel(trial, extra)
    if not installation:
        return [installing]
    importing, _ = import_modules(trial, installation, extra, without_extra)
    return [installing, importing]


def install_wheel(trial: Trial, extra: str = "") -> tuple[Stage, Installation | None]:
    context = trial.context
    python = trial.interpreter.python
    installation = None
    with running(StepKind.INSTALL, trial.subject(extra)) as stage:
        selection = trial.pins.for_wheel(extra)
        stage.findings += selection.findings
        files = fetch(context, selection)
        environment = empty_environment(context, trial.interpreter, keep=trial.keep)
        if trial.keep:
            label = f"{stage.subject} on Python {python}"
            stage.notes.append(f"kept the environment of {label}; to enter it: {environment.activation}")
        engine = install(trial.pins, environment, files)
        conflicts = list(environment.file_conflicts(trial.pins.wheel))
        if any(map(context.settings.fails, conflicts)):
            raise Defect(*conflicts)
        stage.findings += conflicts
        pins = counted(len(selection.evidence_by_pin), "pin")
        stage.reason = f"{engine}, Python {python}, {pins} from {trial.pins.description}"
        installation = Installation(environment, selection)
    return stage, installation


def import_modules(
    trial: Trial, installation: Installation, extra: str = "", without_extra: Imports | None = None
) -> tuple[Stage, Imports]:
    context = trial.context
    settings = context.settings
    required = [*trial.duties.api_modules, *customizers(trial.modules)]
    plan = Plan(trial.modules, extra, required, settings.why_skipped)
    sweep = Sweep(installation.environment, settings.import_timeout, context.jobs, settings.fork, trial.together)
    known = without_extra or Imports()
    imports = Imports()
    with running(StepKind.IMPORT, trial.subject(extra)) as stage:
        packages = installation.packages(trial.modules, trial.siblings)
        starter = Starter(installation.environment, trial.modules, trial.pins.target, packages, settings.import_timeout)
        failed_hooks = check_hooks(starter)
        imports = check_imports(sweep, plan, trial.pins.target, packages, without_extra)
        _merge(imports, failed_hooks, trial.pins.wheel.name)
        scripts = _check_scripts(trial, starter, imports)
        stage.findings += [with_extra(finding, extra) for finding in _new_findings(imports, known)]
        stage.skipped_modules = dict(imports.skipped.items() - known.skipped.items())
        stage.outage = imports.outage
        stage.reason = _summary(trial.modules, imports, scripts)
    return stage, imports


def _check_scripts(trial: Trial, starter: Starter, imports: Imports) -> int:
    """Add what the script files show to `imports`, and return how many were checked."""
    chosen = []
    for script in python_scripts(trial.modules.archive):
        if reason := trial.context.settings.why_skipped(script.name):
            imports.skipped[script.member] = reason
        else:
            chosen.append(script)
    results = parallel(lambda script: check_script(starter, script), chosen, trial.context.jobs)
    for script, result in zip(chosen, results, strict=True):
        _merge(imports, result.findings, trial.pins.wheel.name)
        if result.skipped:
            imports.skipped[script.member] = result.skipped
    return sum(not result.skipped for result in results)


def _merge(imports: Imports, findings: Sequence[Finding], wheel: str) -> None:
    """Add findings. Of two for one cause, the graver stays, or else the earlier."""
    for finding in findings:
        same = [cause for cause, known in imports.findings.items() if _has_same_cause(known, finding, wheel)]
        if not same:
            imports.findings[finding.code, finding.message] = finding
        elif imports.findings[same[0]].severity == "warning" and finding.severity == "error":
            imports.findings[same[0]] = finding


def _has_same_cause(known: Finding, new: Finding, wheel: str) -> bool:
    names_dependency = new.code == Rule.UNDECLARED_DEPENDENCY.code and new.package != wheel
    if names_dependency:
        return (known.code, known.package) == (new.code, new.package)
    return (known.file, known.line) == (new.file, new.line)


def _summary(modules: Modules, imports: Imports, scripts: int) -> str:
    parts = [counted(imports.imported, "module")]
    if not modules.all and (installs := purpose(modules.archive)):
        parts = [f"no modules, since the wheel installs only {installs}"]
    if scripts:
        parts.append(counted(scripts, "script"))
    if imports.skipped:
        parts.append(f"{len(imports.skipped)} skipped")
    return ", ".join(parts)


def _new_findings(imports: Imports, known: Imports) -> list[Finding]:
    severities = {cause: finding.severity for cause, finding in known.findings.items()}
    return [finding for cause, finding in imports.findings.items() if severities.get(cause) != finding.severity]


def _user_checks(trial: Trial, installation: Installation, importing: Stage) -> Iterator[Stage]:
    settings = trial.context.settings
    duties = trial.duties
    subject = trial.subject()
    if not importing.passed(settings):
        if duties.has_tests:
            yield Stage(StepKind.PYTEST, subject, reason="the imports did not pass", is_skipped=True)
        return
    if duties.commands:
        environment = installation.environment
        yield run_commands(
            environment, trial.pins.wheel, duties.commands, subject=subject, timeout=settings.test_timeout
        )
    if duties.has_tests:
        yield _run_tests(trial, installation)


def _run_tests(trial: Trial, installation: Installation) -> Stage:
    context = trial.context
    with running(StepKind.PYTEST, trial.subject()) as stage:
        selection = trial.pins.for_tests(installation.selection.evidence_by_pin.keys(), trial.extras)
        stage.findings += selection.findings
        if files := fetch(context, selection, installation.selection):
            install(trial.pins, installation.environment, files)
        top_levels = _top_levels(replace(installation, selection=selection))
        stage.tests, findings = run_all_tests(installation.environment, context.project, top_levels)
        stage.findings += findings
        stage.reason = stage.test_counts
    return stage


def _top_levels(installation: Installation) -> set[str]:
    """The top-level modules of the wheels under test."""
    records = installation.environment.records()
    paths = [path for wheel in installation.selection.wheels for path in records.get(wheel.name, ())]
    modules = filter(None, map(module_of, paths))
    return {module.partition(".")[0] for module in modules}
