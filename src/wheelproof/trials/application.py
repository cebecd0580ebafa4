"""An application on one interpreter: install its main lock, then run its commands and tests from its folder."""

import threading
from collections.abc import Sequence
from dataclasses import replace

from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.interpreters import Interpreter
from wheelproof.trials.api_modules import api_modules
from wheelproof.trials.application_pins import ApplicationPins
from wheelproof.trials.duties import has_tests
from wheelproof.trials.installing import Installation, empty_environment, fetch, install
from wheelproof.trials.stages import Stage, running
from wheelproof.trials.suite import run_all_tests
from wheelproof.trials.user_commands import run_commands

# Every Python's commands and tests run in the one folder, where they may write, as a migration does.
_one_at_a_time = threading.Lock()


def has_checks(project: Project) -> bool:
    """Whether the settings name any of the application's code to run."""
    return bool(_commands(project.settings)) or has_tests(project)


def run_application(chosen: ApplicationPins, interpreter: Interpreter, *, keep: bool) -> list[Stage]:
    """The commands come before the tests, so that no test tool can supply what the main lock lacks."""
    project = chosen.pins.context.project
    application = chosen.pins.wheel
    installing, installation = _install(chosen, interpreter, keep=keep)
    stages = [installing]
    if not installation:
        return stages
    with _one_at_a_time:
        if commands := _commands(project.settings):
            environment = installation.environment
            timeout = project.settings.test_timeout
            stages.append(run_commands(environment, application, commands, subject=application.name, timeout=timeout))
        if has_tests(project):
            stages.append(_run_tests(chosen, installation))
    return stages


def _commands(settings: Settings) -> list[Sequence[str]]:
    imports = [("python", "-c", f"import {module}") for module in api_modules(settings, archive=None)]
    return [*imports, *settings.commands]


def _install(chosen: ApplicationPins, interpreter: Interpreter, *, keep: bool) -> tuple[Stage, Installation | None]:
    context = chosen.pins.context
    python = interpreter.python
    installation = None
    with running(StepKind.INSTALL, chosen.pins.wheel.name) as stage:
        selection = chosen.for_running()
        stage.findings += selection.findings
        files = fetch(context, selection)
        environment = replace(empty_environment(context, interpreter, keep=keep), application=context.settings.root)
        if keep:
            stage.notes.append(f"kept the environment for Python {python}; to enter it: {environment.activation}")
        stage.reason = f"Python {python}, {counted(len(selection.evidence_by_pin), 'pin')} from {chosen.source}"
        if files:
            stage.reason = f"{install(chosen.pins, environment, files)}, {stage.reason}"
        installation = Installation(environment, selection)
    return stage, installation


def _run_tests(chosen: ApplicationPins, installation: Installation) -> Stage:
    context = chosen.pins.context
    environment = installation.environment
    with running(StepKind.PYTEST, chosen.pins.wheel.name) as stage:
        tools = chosen.for_tests(installation.selection)
        stage.findings += [each for each in tools.selection.findings if each not in installation.selection.findings]
        if tools.note:
            stage.notes.append(tools.note)
        if files := fetch(context, tools.selection, installation.selection):
            install(tools.pins, environment, files)
        environment.put_on_path("_wheelproof_application", context.settings.root)
        stage.tests, findings = run_all_tests(environment, context.project)
        stage.findings += findings
        stage.reason = stage.test_counts
    return stage
