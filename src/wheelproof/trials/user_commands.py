"""Running the commands that the settings name, in the environment under test."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind
from wheelproof.model.text import counted
from wheelproof.system.secrets import last_lines
from wheelproof.trials.environment import Environment
from wheelproof.trials.stages import Stage, running


def run_commands(
    environment: Environment, package: LocalPackage, commands: Sequence[Sequence[str]], *, subject: str, timeout: float
) -> Stage:
    with running(StepKind.COMMANDS, subject) as stage:
        for command in commands:
            stage.findings += _check(environment, package, command, timeout)
        stage.reason = counted(len(commands), "command")
    return stage


def _check(
    environment: Environment, package: LocalPackage, command: Sequence[str], timeout: float
) -> Iterator[Finding]:
    name, *arguments = command
    spelled = shlex.join(command)
    program = _find_program(environment, name)
    if not program:
        message = f"`{spelled}` cannot run: the environment has no {name}"
        remedy = "add it to [project.scripts]"
        if environment.application:
            remedy = "require the package that has it"
        yield Rule.COMMAND_FAILED.at(package, message, f"{remedy}, or correct the commands setting")
        return
    finished = environment.run([program, *arguments], timeout)
    if not finished.status:
        return
    outcome = f"exited with {finished.status}"
    if finished.timed_out:
        outcome = f"did not finish in {timeout:g} s"
    message = f"`{spelled}` {outcome}\n{last_lines(finished.output, 3)}"
    yield Rule.COMMAND_FAILED.at(package, message.rstrip())


def _find_program(environment: Environment, name: str) -> str | None:
    """Find one of the environment's own programs. One from elsewhere on PATH would prove nothing about the wheel."""
    if environment.application and os.path.dirname(name):
        return shutil.which(environment.application / name)
    return shutil.which(name, path=environment.scripts)
