"""The claim `script`: each program of the release finds its modules, names and files when it is run with --help."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from wheelproof.artifacts.modules import lineage
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Finding
from wheelproof.model.report import ClaimKind
from wheelproof.model.targets import Target
from wheelproof.proving.release import ReleaseUnderProof, WheelClaims
from wheelproof.proving.results import ClaimResult, as_warning, checking
from wheelproof.proving.script_extras import advised_extra, supplying_extra
from wheelproof.proving.script_findings import Attempt, already_reported, finding_for, needed_from_machine
from wheelproof.system.interpreters import Interpreter
from wheelproof.system.threads import parallel
from wheelproof.trials.endings import fatal_lack
from wheelproof.trials.programs import InstalledWheel, Program, programs_of


def check_scripts(release: ReleaseUnderProof) -> Iterator[ClaimResult]:
    jobs = [(wheel, program) for wheel in release.wheels for program in programs_of(wheel.modules)]
    yield from parallel(lambda job: _check(release, *job), jobs, release.context.jobs)


def _check(release: ReleaseUnderProof, wheel: WheelClaims, program: Program) -> ClaimResult:
    with checking(ClaimKind.SCRIPT, program.name, "ran") as result:
        if reason := _why_skipped(release, program):
            result.leave_unchecked(reason)
        elif not wheel.newest:
            result.leave_unchecked("no Python on this machine can install the wheel")
        else:
            _ScriptCheck(release, wheel, wheel.newest, program, result).run()
    return result


def _why_skipped(release: ReleaseUnderProof, program: Program) -> str | None:
    known_as = [program.name, program.module]
    if program.kind == "module":
        known_as = [f"{program.module}.__main__"]
    reasons = [release.settings.why_skipped(name) for name in known_as if name]
    return next(filter(None, reasons), None)


@dataclass(frozen=True)
class _ScriptCheck:
    """Runs one program, again with an extra if it needs one, and fills in `result`."""

    release: ReleaseUnderProof
    wheel: WheelClaims
    interpreter: Interpreter
    program: Program
    result: ClaimResult

    @property
    def target(self) -> Target:
        return self.release.host.target(self.interpreter.python)

    def run(self) -> None:
        named = sorted(self.program.extras & self.wheel.modules.archive.wheel.extras)
        attempt = self._attempt(min(named, default=""))
        if not attempt:
            return
        if attempt.extra or not attempt.lack:
            self._judge(attempt, may_need_more=len(named) > 1)
        elif extra := advised_extra(attempt):
            self._try_with(extra, attempt, may_need_more=False)
        elif extra := supplying_extra(self.release, attempt, self.target):
            self._try_with(extra, attempt, may_need_more=True)
        else:
            self._judge(attempt, may_need_more=False)

    def _try_with(self, extra: str, without: Attempt, *, may_need_more: bool) -> None:
        assert without.lack
        attempt = self._attempt(extra)
        if attempt:
            self._judge(attempt, may_need_more=may_need_more)
        if attempt and attempt.lack:
            return
        if known := already_reported(without):
            self._add(known)
        elif without.is_uncaught and without.lack.missing and self.program.kind != "module":
            hint = f"have the script tell its user to install the extra {extra}, or move the package to dependencies"
            self._add(replace(finding_for(without, without.lack), severity="warning", hint=hint))

    def _attempt(self, extra: str) -> Attempt | None:
        """Run the program. If there is no environment for it, the result says why."""
        modules = self.wheel.modules
        if extra and self._download_size(extra) > self.release.settings.max_extra_size:
            self.result.leave_unchecked(f"needs the extra {extra}, which is larger than max-extra-size")
            return None
        trial = self.release.environments.newest(modules, self.interpreter, extra)
        if not trial.installation:
            if trial.outage:
                raise Unavailable(trial.outage)
            self.result.leave_unchecked("the wheel did not install")
            for finding in trial.stages[0].findings:
                self._add(finding)
            return None
        installed = InstalledWheel(trial.installation.environment, modules)
        run = installed.run(self.program, self.release.settings.script_timeout)
        return Attempt(self.program, extra, trial, installed, run, fatal_lack(run, installed))

    def _download_size(self, extra: str) -> int:
        selection = self.release.environments.selection(self.wheel.modules, self.target, extra)
        return sum(evidence.file.size or 0 for evidence in selection.evidence_by_pin.values() if evidence.file)

    def _judge(self, attempt: Attempt, *, may_need_more: bool) -> None:
        """Record an attempt. With `may_need_more`, a package that another extra supplies is only a warning."""
        self.result.reason = attempt.run.interruption or f"on Python {self.interpreter.python.series}"
        if attempt.extra:
            self.result.reason += f", with the extra {attempt.extra}"
        known = already_reported(attempt)
        excuse = self._excuse(attempt)
        if excuse or not attempt.lack:
            if known:
                self._add(known)
            elif excuse:
                self.result.leave_unchecked(excuse)
            return
        finding = finding_for(attempt, attempt.lack)
        if may_need_more and supplying_extra(self.release, attempt, self.target):
            finding = as_warning(finding)
        if known and known.severity == "warning":
            known = replace(known, severity=finding.severity)
        self._add(known or finding)

    def _excuse(self, attempt: Attempt) -> str | None:
        if needed := needed_from_machine(attempt, self.target):
            return f"needs {needed}, which is not available on this machine"
        if self.program.kind != "module" or not attempt.lack or attempt.extra:
            return None
        reasons = map(attempt.trial.imports.skipped.get, lineage(self.program.module))
        return next(filter(None, reasons), None)

    def _add(self, finding: Finding) -> None:
        target = self.release.host.nominal_target(self.interpreter.python)
        self.result.findings.append(finding.on(target))
