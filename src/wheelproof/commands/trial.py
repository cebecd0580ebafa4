"""One wheel on one interpreter: the `install`, `import`, `commands` and `pytest` steps."""

import tempfile
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from wheelproof.artifacts.modules import Modules, module_of
from wheelproof.commands.inspecting import why_skipped
from wheelproof.commands.session import Session
from wheelproof.commands.supply import Selection, Supply
from wheelproof.engines.engine import EngineFailed
from wheelproof.formats.lines import decode
from wheelproof.formats.metadata import read_member
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.report import SkippedModule
from wheelproof.model.targets import Target
from wheelproof.model.text import counted
from wheelproof.model.via import Via
from wheelproof.system.excerpts import one_line
from wheelproof.system.files import read_bytes
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.environment import Environment
from wheelproof.trials.imports import Imports, check_imports
from wheelproof.trials.installed import InstalledPackages
from wheelproof.trials.plan import Plan
from wheelproof.trials.sweep import Sweep
from wheelproof.trials.usertests import run_pytest
from wheelproof.verifying.closure import version_of


@dataclass(frozen=True)
class Trial:
    session: Session
    modules: Modules
    interpreter: Interpreter
    targets: Sequence[Target]  # those that this interpreter stands for
    supply: Supply
    extras: Sequence[str]
    is_main: bool  # the commands and the user's tests run with one project's wheel, not with each of its siblings
    keep: bool

    def run(self) -> None:
        if not (installed := self._install("")):
            return
        imports, passed = self._import(*installed, "", None)
        if passed and self.is_main:
            self._commands(installed[0])
            self._pytest(*installed)
        elif self.is_main and self._has_tests():
            self.session.collector.record(
                "pytest", "skipped", "the imports did not pass", self._subject(), self.targets
            )

        def with_extra(extra: str) -> None:
            if installed := self._install(extra):
                self._import(*installed, extra, imports)

        parallel(with_extra, self.extras, self.session.jobs)

    def _subject(self, extra: str = "") -> str:
        return self.modules.archive.path.name + (f"[{extra}]" if extra else "")

    def _install(self, extra: str) -> tuple[Environment, Selection] | None:
        session, wheel = self.session, self.supply.wheel
        with session.step("install", self._subject(extra), self.targets) as step:
            selection = self.supply.own(step, extra)
            files = self.supply.files(selection)
            folder = Path(tempfile.mkdtemp(prefix="wheelproof-kept-")) if self.keep else session.runner.folder("venv")
            environment = Environment.create(session.runner, session.host, self.interpreter, folder.resolve())
            if self.keep:
                label = f"{self._subject(extra)} on Python {self.interpreter.python}"
                session.collector.notes.append(
                    f"kept the environment of {label}; to enter it: {environment.activation}"
                )
            engine = self._add(environment, files)
            conflicts = list(environment.file_conflicts(wheel, environment.records()))
            if any(map(session.collector.fails, conflicts)):
                raise Defect(*conflicts)
            step.add(conflicts)
            pins = f"{counted(len(selection.evidence_by_pin), 'pin')} from {self.supply.origin}"
            step.reason = f"{engine}, Python {self.interpreter.python}, {pins}"
            return environment, selection
        return None

    def _add(self, environment: Environment, files: dict[str, Path]) -> str:
        try:
            return self.session.engines.install(self.supply.view, environment.python, files)
        except EngineFailed as failure:
            said = str(failure).replace(self.session.runner.scratch().as_posix(), "...")
            wheel = self.supply.wheel
            raise Defect(
                Rule.INSTALL_FAILED.at(wheel, f"{wheel.name} or a dependency cannot be installed:\n{said}")
            ) from None

    def _import(
        self, environment: Environment, selection: Selection, extra: str, without_extra: Imports | None
    ) -> tuple[Imports, bool]:
        session, settings, result = self.session, self.session.settings, Imports()
        plan = Plan(self.modules, session.host.sys_platform, extra, self._api_modules(), partial(why_skipped, settings))
        with session.step("import", self._subject(extra), self.targets) as step:
            sweep = Sweep(environment, settings.import_timeout, session.jobs, settings.fork)
            result = check_imports(
                sweep, plan, self.supply.target, self._suppliers(environment, selection), without_extra
            )
            known = without_extra or Imports()
            for cause, finding in result.findings.items():
                if cause not in known.findings or known.findings[cause].severity != finding.severity:
                    step.add(
                        [replace(finding, message=f"with the extra {extra}: {finding.message}") if extra else finding]
                    )
            fresh = {module: reason for module, reason in result.skipped.items() if known.skipped.get(module) != reason}
            session.collector.skipped += [
                SkippedModule(module, reason, step.targets) for module, reason in fresh.items()
            ]
            step.outages |= {"": result.outage} if result.outage else {}
            step.reason = counted(result.imported, "module") + (
                f", {len(result.skipped)} skipped" if result.skipped else ""
            )
        return result, step.passed

    def _suppliers(self, environment: Environment, selection: Selection) -> InstalledPackages:
        edges, name = selection.closure.edges, self.supply.wheel.name
        direct = {
            requirement: [e for e in found if not e.parent and e.requirement.via == Via(name)]
            for requirement, found in edges.items()
        }
        asked = {
            (requirement, extra)
            for requirement, found in direct.items()
            for edge in found
            for extra in edge.requirement.extras
        }
        # What an extra of a direct dependency brings was asked for too.
        declared = {
            requirement
            for requirement, found in edges.items()
            if direct[requirement] or any(e.parent and (e.parent.name, e.extra) in asked for e in found)
        }
        versions = {pin.name: version_of(evidence) for pin, evidence in selection.evidence_by_pin.items()}
        parents = {
            requirement: {via.name for via in selection.closure.via(requirement) if not via.is_file}
            for requirement in edges
        }
        return InstalledPackages(self.modules, environment.records(), versions, declared, parents)

    def _api_modules(self) -> list[str]:
        settings, archive = self.session.settings, self.modules.archive
        listed = list(settings.api_modules)
        if not self.is_main:
            return []
        if name := settings.api_modules_file:
            if name in archive.members:
                with zipfile.ZipFile(archive.path) as opened:
                    data = read_member(opened, name)
            elif (settings.root / name).is_file():
                data = read_bytes(settings.root / name)
            else:
                raise UsageError(f"the api-modules-file {name} is neither in {archive.path.name} nor in the project")
            text, problems = decode(data, name, lenient=True)
            if problems:
                raise UsageError(problems[0].message)
            listed += [word for line in text.splitlines() for word in line.partition("#")[0].split()]
        if wrong := [name for name in listed if not all(map(str.isidentifier, name.split(".")))]:
            raise UsageError(f"the API module {one_line(wrong[0], 80)!r} is not a module's name")
        return listed

    def _commands(self, environment: Environment) -> None:
        settings = self.session.settings
        if settings.commands:
            with self.session.step("commands", self._subject(), self.targets) as step:
                for command in settings.commands:
                    step.add(environment.check_command(self.supply.wheel, command, settings.test_timeout))
                step.reason = counted(len(settings.commands), "command")

    def _has_tests(self) -> bool:
        return bool(self.session.layout.tests() or self.session.settings.pytest_args)

    def _pytest(self, environment: Environment, installed: Selection) -> None:
        session, layout, settings = self.session, self.session.layout, self.session.settings
        if not self._has_tests():
            return
        with session.step("pytest", self._subject(), self.targets) as step:
            selection = self.supply.with_tools(step, installed.evidence_by_pin.keys(), self.extras)
            if files := self.supply.files(selection, installed):
                self._add(environment, files)
            records = environment.records()
            paths = (path for wheel in selection.wheels for path in records.get(wheel.name, ()))
            tops = {name.partition(".")[0] for path in paths if (name := module_of(path))}
            tests, findings = run_pytest(
                environment, layout.folder, layout.tests(), settings.pytest_args, tops, settings.test_timeout
            )
            step.add(findings)
            session.collector.tests += [replace(test, targets=step.targets) for test in tests]
            outcomes = Counter(test.outcome for test in tests)
            step.reason = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
