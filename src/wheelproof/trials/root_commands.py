"""The commands of an application at a workspace's root, in an environment that no wheel is judged in."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace

from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.project.workspace import Member
from wheelproof.trials.duties import root_modules
from wheelproof.trials.environment import Environment
from wheelproof.trials.installing import empty_environment, fetch, install
from wheelproof.trials.observations import TrialOutcome
from wheelproof.trials.stages import Stage, running
from wheelproof.trials.trial import Trial
from wheelproof.trials.user_commands import run_commands

_WHEEL_STAGES = (StepKind.INSTALL, StepKind.IMPORT)

# Every Python's commands run in the one folder, where they may write.
_one_at_a_time = threading.Lock()


def try_root(root: Member, outcomes: Sequence[TrialOutcome], broken: Collection[str]) -> list[Stage]:
    """Install the root's dependencies and the wheels, then run its commands from its folder.

    `outcomes` are the wheels' trials on one interpreter. `broken` names the projects that did not get as far.
    """
    trial = outcomes[0].pair.trial
    settings = trial.context.settings
    commands = _commands(trial)
    if not commands:
        return []
    application = _with_wheels(root, trial)
    if reason := _why_skipped(application, outcomes, broken):
        return [Stage(StepKind.COMMANDS, root.name, reason=reason, is_skipped=True)]
    installing, environment = _install(application, trial)
    if not environment:
        return [installing]
    with _one_at_a_time:
        ran = run_commands(environment, application, commands, subject=root.name, timeout=settings.test_timeout)
    return [installing, ran]


def _commands(trial: Trial) -> list[Sequence[str]]:
    modules = root_modules([trial.modules, *trial.siblings], trial.context.project)
    imports = [("python", "-c", f"import {module}") for module in modules]
    return [*imports, *trial.context.settings.commands]


def _with_wheels(root: Member, trial: Trial) -> LocalPackage:
    """The root as a package that is never installed, and that requires each wheel too."""
    package = trial.context.project.package(root.folder / "pyproject.toml")
    if not package:
        package = LocalPackage(root.name, version=None, requires=())
    wheels = [wheel.name for wheel in trial.pins.siblings]
    return replace(package, requires=(*package.requires, *wheels))


def _why_skipped(application: LocalPackage, outcomes: Sequence[TrialOutcome], broken: Collection[str]) -> str | None:
    python = outcomes[0].pair.trial.interpreter.python
    if not python.satisfies(application.requires_python):
        return f"the application requires Python {application.requires_python}, which rules out {python.series}"
    if broken or not all(map(_has_imported, outcomes)):
        return "a member's wheel did not pass"
    return None


def _has_imported(outcome: TrialOutcome) -> bool:
    """Whether the wheel was installed and imported. The root asks for its own extras, so the trial's do not count."""
    trial = outcome.pair.trial
    stages = [stage for stage in outcome.stages if stage.kind in _WHEEL_STAGES and stage.subject == trial.subject()]
    return all(stage.passed(trial.context.settings) for stage in stages)


def _install(application: LocalPackage, trial: Trial) -> tuple[Stage, Environment | None]:
    context = trial.context
    python = trial.interpreter.python
    pins = replace(trial.pins, wheel=application)
    installed = None
    with running(StepKind.INSTALL, application.name) as stage:
        selection = pins.for_wheel("")
        stage.findings += selection.findings
        files = fetch(context, selection)
        environment = empty_environment(context, trial.interpreter, keep=trial.keep)
        if trial.keep:
            label = f"{application.name} on Python {python}"
            stage.notes.append(f"kept the environment of {label}; to enter it: {environment.activation}")
        engine = install(pins, environment, files)
        pinned = counted(len(selection.evidence_by_pin), "pin")
        stage.reason = f"{engine}, Python {python}, {pinned} from {pins.description}"
        installed = replace(environment, application=context.settings.root)
    return stage, installed
