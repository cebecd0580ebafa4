"""The commands that the settings name exit with 0."""

import os
import shlex
import shutil
from collections.abc import Iterator, Sequence

from wheelproof.checks.imports.check import imports_pass
from wheelproof.checks.install import waits_for_member
from wheelproof.checks.plan import Plan
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import ClaimKind, StepKind
from wheelproof.model.results import Result, Topic
from wheelproof.model.text import counted
from wheelproof.project.context import Context
from wheelproof.system.secrets import last_lines
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import Environment, environment_for
from wheelproof.testenv.spec import EnvSpec


def check_commands(plan: Plan, context: Context) -> list[Result]:
    def check(spec: EnvSpec) -> Result | None:
        result = plan.result(StepKind.COMMANDS, spec, Topic(ClaimKind.COMMANDS, "setting"))
        if waits_for_member(plan, context, spec):
            return result.skip("a member's wheel did not pass")
        if not imports_pass(context, spec):
            return result.skip("the imports did not pass") if plan.is_proof else None
        with result:
            for command in spec.subject.commands:
                result.add(_run(environment_for(context, spec), spec.package, command, context.settings.test_timeout))
            result.reason = counted(len(spec.subject.commands), "command")
        return result

    specs = [spec for spec in plan.environments if spec.subject.commands and not spec.extra]
    return list(filter(None, parallel(check, specs, jobs_for(context, specs))))


def jobs_for(context: Context, specs: Sequence[EnvSpec]) -> int:
    """An application's commands and tests all run in its one folder, where they may write, as a migration does."""
    return context.jobs if all(spec.subject.wheel for spec in specs) else 1


def _run(environment: Environment, package: LocalPackage, command: Sequence[str], timeout: float) -> Iterator[Finding]:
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
