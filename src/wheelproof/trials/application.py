"""An application on one interpreter: install its main lock, then run its commands and tests from its folder."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.interpreters import Interpreter
from wheelproof.trials.api_modules import api_modules
from wheelproof.trials.application_pins import ApplicationPins
from wheelproof.trials.environment import Environment
from wheelproof.trials.installing import Installation, empty_environment, fetch, install
from wheelproof.trials.stages import Stage, running
from wheelproof.trials.suite import run_all_tests

# Every Python's commands and tests run in the one folder, where they may write, as a migration does.
_one_at_a_time = threading.Lock()


def has_checks(project: Project) -> bool:
    """Whether the settings name any of the application's code to run."""
    return bool(_commands(project.settings)) or _has_tests(project)


def run_application(chosen: ApplicationPins, interpreter: Interpreter, *, keep: bool) -> list[Stage]:
    """The commands come before the tests, so that no test tool can supply what the main lock lacks."""
    project = chosen.pins.context.project
    installing, installation = _install(chosen, interpreter, keep=keep)
    stages = [installing]
    if not installation:
        return stages
    with _one_at_a_time:
        if _commands(project.settings):
            stages.append(_run_commands(chosen, installation.environment))
        if _has_tests(project):
            stages.append(_run_tests(chosen, installation))
    return stages


def _commands(settings: Settings) -> list[Sequence[str]]:
    imports = [("python", "-c", f"import {module}") for module in api_modules(settings, archive=None)]
    return [*imports, *settings.commands]


def _has_tests(project: Project) -> bool:
    settings = project.settings
    return bool(settings.tests or settings.pytest_args or project.layout.tests())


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


def _run_commands(chosen: ApplicationPins, environment: Environment) -> Stage:
    settings = chosen.pins.context.settings
    application = chosen.pins.wheel
    commands = _commands(settings)
    with running(StepKind.COMMANDS, application.name) as stage:
        for command in commands:
            stage.findings += environment.check_command(application, command, settings.test_timeout)
        stage.reason = counted(len(commands), "command")
    return stage


def _run_tests(chosen: ApplicationPins, installation: Installation) -> Stage:
    context = chosen.pins.context
    settings = context.settings
    environment = installation.environment
    with running(StepKind.PYTEST, chosen.pins.wheel.name) as stage:
        tools = chosen.for_tests(installation.selection)
        stage.findings += [each for each in tools.selection.findings if each not in installation.selection.findings]
        if tools.note:
            stage.notes.append(tools.note)
        if files := fetch(context, tools.selection, installation.selection):
            install(tools.pins, environment, files)
        _put_on_path(environment, settings.root)
        stage.tests, findings = run_all_tests(environment, context.project)
        stage.findings += findings
        stage.reason = stage.test_counts
    return stage


def _put_on_path(environment: Environment, root: Path) -> None:
    """Let the tests import the application, as `python -m pytest` in its folder would."""
    hook = f"import sys; sys.path.insert(0, {str(root)!a})\n"
    (environment.site / "_wheelproof_application.pth").write_text(hook, encoding="ascii")
