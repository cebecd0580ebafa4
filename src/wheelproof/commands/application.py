"""`run`, `test` and `prove` for an application, which has locks and no wheel."""

from pathlib import Path

from wheelproof.commands.build_lock import use_build_lock
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.lock_jobs import ask_backends
from wheelproof.commands.lock_step import lock_and_verify
from wheelproof.commands.session import Session
from wheelproof.commands.testing import record_stages, trial_context
from wheelproof.commands.verify_step import verify_locks
from wheelproof.formats.locks import read_lock
from wheelproof.inspection.stdlib.table import NEWEST_MINOR
from wheelproof.locks.selection import select_locks
from wheelproof.locks.solve import LockOptions
from wheelproof.model.errors import UsageError
from wheelproof.model.report import StepKind
from wheelproof.model.targets import OLDEST_MINOR, Python, Target
from wheelproof.project.kinds import kind_of, project_field
from wheelproof.project.layout import WHEEL, header_of
from wheelproof.project.main_lock import MainLock, has_own_locks, main_lock, tool_lock_paths
from wheelproof.project.suite import require_suite
from wheelproof.system.files import shown
from wheelproof.system.threads import parallel
from wheelproof.trials.api_modules import api_modules
from wheelproof.trials.application import has_checks, run_application
from wheelproof.trials.application_pins import application_pins
from wheelproof.trials.pairing import TrialOptions

_NOT_INSTALLED = "an earlier step did not pass, so none of the application's code ran"
_UNCHECKED = "none of the application's code ran: name what should in the `commands` or `tests` setting"


def check_application(session: Session, lock_options: LockOptions, options: TrialOptions, *, locked: bool) -> None:
    """`run`: lock, move and verify, then install and try the application."""
    collector = session.collector
    main = chosen_lock(session, options)
    builds = use_build_lock(session, relocking=None if locked else lock_options)
    if main.spec or has_own_locks(session.project):
        ask_backends(session, [spec for spec in session.layout.specs() if spec.name != WHEEL], wheels=())
        if not collector.has_stopped:
            lock_and_verify(session, (), lock_options, locked=locked)
    elif main.file and (lock_options.upgrade or lock_options.packages or lock_options.refresh_hashes):
        raise UsageError(f"{shown(main.file)} is not wheelproof's to change: upgrade it with the tool that wrote it")
    if not collector.has_stopped:
        _verify_main_file(session, main)
    if collector.has_stopped:
        collector.record(StepKind.INSTALL, "skipped", _NOT_INSTALLED)
        return
    if builds:
        builds.relocking = None
    if options.lowest:  # no lock has those versions, so none has their build tools
        session.resolvers.build_lock = None
    try_application(session, main, options)
    point_out_unused(session, ["lock", "wheel"])


def chosen_lock(session: Session, options: TrialOptions) -> MainLock:
    """The lock that the application is to run with. Raises UsageError if there is none."""
    require_suite(session.settings)
    api_modules(session.settings, archive=None)  # so that a mistake there stops the run before a lock is written
    if options.lock:
        return MainLock(file=options.lock)
    main = main_lock(session.project)
    if options.lowest and main.file and main.file not in tool_lock_paths(session.layout.root):
        inputs = shown(session.layout.inputs_folder / "main.in")
        raise UsageError(f"--lowest needs ranges to choose from, and {shown(main.file)} has only pins: add {inputs}")
    return main


def _verify_main_file(session: Session, main: MainLock) -> None:
    """Verify a main lock that something else keeps, which the `lock` step has not seen."""
    layout = session.layout
    if main.file and not layout.owner(main.file, layout.specs()):
        verify_locks(session, select_locks(session.project, [main.file], []))


def try_application(session: Session, main: MainLock, options: TrialOptions) -> None:
    """Install the main lock for each target that this machine can run, then run the commands and the tests."""
    project = session.project
    collector = session.collector
    headers = [header_of(main.file)] if options.lock and main.file else project.headers()
    pythons = _allowed(session, main, project.pythons(headers))
    platforms = project.platforms(headers)
    own = [platform for platform in platforms if session.host.can_run(platform)]
    for python in pythons:
        if foreign := [Target(python, platform) for platform in platforms if platform not in own]:
            collector.record_foreign(foreign)
    if not own or not pythons:
        collector.record(StepKind.INSTALL, "incomplete", "nothing was installed: no target can run on this machine")
        return

    def try_python(python: Python) -> None:
        _try_on(session, main, [Target(python, platform) for platform in own], options)

    parallel(try_python, pythons, session.jobs)
    if not has_checks(project):
        collector.notes.append(_UNCHECKED)


def _allowed(session: Session, main: MainLock, pythons: list[Python]) -> list[Python]:
    """The Pythons in the application's range. If none was asked for, the oldest one in range that is here stands in."""
    settings = session.settings
    required = project_field(settings.root, "requires-python")
    if main.file:
        required = read_lock(main.file, session.project.reader).requires_python or required
    allowed = [python for python in pythons if python.satisfies(required)]
    if not allowed and main.file and not settings.chosen_pythons and not settings.python:
        for python in map(Python, range(OLDEST_MINOR, NEWEST_MINOR + 1)):
            if python.satisfies(required) and session.resolvers.interpreter(python):
                return [python]
    for python in pythons:
        if python not in allowed:
            reason = f"the application requires Python {required}, which rules out {python}"
            session.collector.record(StepKind.INSTALL, "skipped", reason)
    return allowed


def _try_on(session: Session, main: MainLock, targets: list[Target], options: TrialOptions) -> None:
    python = targets[0].python
    interpreter = session.resolvers.interpreter(python)
    if not interpreter:
        reason = f"Python {python} was not found on PATH, or through pyenv or uv"
        session.collector.record(StepKind.INSTALL, "incomplete", reason, targets=targets)
        return
    target = session.host.target(interpreter.python)
    chosen = application_pins(trial_context(session), main, python, target, lowest=options.lowest)
    chosen.pins.inputs.require_hashable()
    session.indexes.remember_logins(chosen.pins.inputs.requirements)
    record_stages(session, run_application(chosen, interpreter, keep=options.keep), targets)


def nothing_to_prove(root: Path) -> UsageError:
    """The answer to `prove` with no files named."""
    return UsageError(
        f"no wheel was named, and there is none to build: {kind_of(root).evidence}, so this is an application.\n"
        "`prove` checks what a wheel or an sdist claims to users who have no lock, and an application claims nothing.\n"
        "fix: `wheelproof run --locked` verifies its locks for every target, installs the main one, "
        "and runs its commands and tests. To prove files that were built elsewhere, name them"
    )
