"""One wheel on one interpreter: install it, import it, then run the user's commands and tests.

A trial returns its stages and records nothing, so a caller can run one again with other pins.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelproof.artifacts.modules import Modules, module_of
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.api_modules import api_modules
from wheelproof.trials.context import TrialContext
from wheelproof.trials.imports import Imports, check_imports
from wheelproof.trials.installing import Installation, empty_environment, fetch, install
from wheelproof.trials.pins import PinChoice
from wheelproof.trials.plan import Plan
from wheelproof.trials.stages import Stage, running
from wheelproof.trials.sweep import Sweep
from wheelproof.trials.usertests import run_pytest


@dataclass(frozen=True)
class Trial:
    modules: Modules
    interpreter: Interpreter
    pins: PinChoice
    extras: Sequence[str] = ()  # each gets an environment of its own
    is_main: bool = False  # the API modules, commands and tests go with one project's wheel, not with its siblings
    keep: bool = False

    @property
    def context(self) -> TrialContext:
        return self.pins.context

    def subject(self, extra: str = "") -> str:
        name = self.modules.archive.path.name
        return f"{name}[{extra}]" if extra else name


def run_trial(trial: Trial) -> list[Stage]:
    installing, installation = install_wheel(trial)
    if not installation:
        return [installing]
    importing, imports = import_modules(trial, installation)
    stages = [installing, importing]
    if trial.is_main:
        stages += _user_checks(trial, installation, importing)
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
    required = api_modules(settings, trial.modules.archive) if trial.is_main else []
    plan = Plan(trial.modules, context.project.host.sys_platform, extra, required, settings.why_skipped)
    sweep = Sweep(installation.environment, settings.import_timeout, context.jobs, settings.fork)
    known = without_extra or Imports()
    imports = Imports()
    with running(StepKind.IMPORT, trial.subject(extra)) as stage:
        packages = installation.packages(trial.modules)
        imports = check_imports(sweep, plan, trial.pins.target, packages, without_extra)
        stage.findings += [_with_extra(finding, extra) for finding in _new_findings(imports, known)]
        stage.skipped_modules = dict(imports.skipped.items() - known.skipped.items())
        stage.outage = imports.outage
        stage.reason = counted(imports.imported, "module")
        if imports.skipped:
            stage.reason += f", {len(imports.skipped)} skipped"
    return stage, imports


def _new_findings(imports: Imports, known: Imports) -> list[Finding]:
    severities = {cause: finding.severity for cause, finding in known.findings.items()}
    return [finding for cause, finding in imports.findings.items() if severities.get(cause) != finding.severity]


def _with_extra(finding: Finding, extra: str) -> Finding:
    if not extra:
        return finding
    return replace(finding, message=f"with the extra {extra}: {finding.message}")


def _user_checks(trial: Trial, installation: Installation, importing: Stage) -> list[Stage]:
    settings = trial.context.settings
    has_tests = bool(trial.context.project.layout.tests() or settings.pytest_args)
    stages = []
    if importing.passed(settings):
        if settings.commands:
            stages.append(_run_commands(trial, installation))
        if has_tests:
            stages.append(_run_tests(trial, installation))
    elif has_tests:
        stages.append(Stage(StepKind.PYTEST, trial.subject(), reason="the imports did not pass", is_skipped=True))
    return stages


def _run_commands(trial: Trial, installation: Installation) -> Stage:
    settings = trial.context.settings
    with running(StepKind.COMMANDS, trial.subject()) as stage:
        for command in settings.commands:
            stage.findings += installation.environment.check_command(trial.pins.wheel, command, settings.test_timeout)
        stage.reason = counted(len(settings.commands), "command")
    return stage


def _run_tests(trial: Trial, installation: Installation) -> Stage:
    context = trial.context
    layout = context.project.layout
    with running(StepKind.PYTEST, trial.subject()) as stage:
        selection = trial.pins.for_tests(installation.selection.evidence_by_pin.keys(), trial.extras)
        stage.findings += selection.findings
        if files := fetch(context, selection, installation.selection):
            install(trial.pins, installation.environment, files)
        stage.tests, findings = run_pytest(
            installation.environment,
            folder=layout.folder,
            files=layout.tests(),
            arguments=context.settings.pytest_args,
            top_levels=_top_levels(replace(installation, selection=selection)),
            timeout=context.settings.test_timeout,
        )
        stage.findings += findings
        outcomes = Counter(test.outcome for test in stage.tests)
        stage.reason = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
    return stage


def _top_levels(installation: Installation) -> set[str]:
    """The top-level modules of the wheels under test."""
    records = installation.environment.records()
    paths = [path for wheel in installation.selection.wheels for path in records.get(wheel.name, ())]
    modules = filter(None, map(module_of, paths))
    return {module.partition(".")[0] for module in modules}
