"""The stages of `run` and `test`, for wheels and for an application. `relocking` is None where no lock is written."""

import os
from collections.abc import Sequence

from wheelproof.checks.plan import Plan, ReleaseFiles
from wheelproof.checks.table import run_checks
from wheelproof.dist.folders import wheel_paths
from wheelproof.locks.selection import select_locks
from wheelproof.locks.solve import LockOptions
from wheelproof.model.errors import UsageError
from wheelproof.model.text import command_line
from wheelproof.pipeline.assigning import api_modules
from wheelproof.pipeline.gathering import gather_built, gather_files, wheel_packages
from wheelproof.pipeline.locking import ask_backends, lock_and_verify, use_build_lock
from wheelproof.pipeline.planning import PlanOptions
from wheelproof.pipeline.targets import run_targets
from wheelproof.pipeline.verifying import verify_locks
from wheelproof.project.context import Context
from wheelproof.project.kinds import is_application
from wheelproof.project.layout import WHEEL
from wheelproof.project.main_lock import MainLock, has_own_locks, main_lock, tool_lock_paths
from wheelproof.project.suite import require_suite, tests_left_out
from wheelproof.system.files import shown


def has_wheels(context: Context) -> bool:
    """Whether there is anything to build. A workspace may have applications alone."""
    root = context.settings.root
    workspace = context.project.own_workspace
    if workspace and not workspace.packages:
        return (root / "setup.py").is_file()
    return not is_application(root)


def gather_for_run(
    context: Context, named: Sequence[str | os.PathLike[str]], options: PlanOptions
) -> list[ReleaseFiles]:
    if named:
        return gather_files(context, wheel_paths(named))
    own = [target for target in run_targets(context, options.lock) if context.host.can_run(target.platform)]
    return gather_built(context, sorted({target.python for target in own}))


def gather_and_lock(
    context: Context, named: Sequence[str | os.PathLike[str]], options: PlanOptions, relocking: LockOptions | None
) -> list[ReleaseFiles]:
    """Read or build the wheels, and bring the locks into line with them."""
    collector = context.collector
    builds = use_build_lock(context, relocking)
    releases = gather_for_run(context, named, options)
    if not collector.has_stopped:
        ask_backends(context, context.layout.specs(), wheel_packages(releases))
    if not collector.has_stopped:
        lock_and_verify(context, wheel_packages(releases), relocking)
    if builds and not collector.has_stopped:
        builds.relocking = None
        if not named and builds.built_with_other_pins():  # a dependency's sdist has moved a tool
            collector.wheels.clear()
            releases = gather_for_run(context, named, options)
    return releases


def lock_application(context: Context, main: MainLock, relocking: LockOptions | None) -> None:
    """Bring the locks that are ours into line, and verify them and a main lock that something else keeps."""
    collector = context.collector
    builds = use_build_lock(context, relocking)
    if main.spec or has_own_locks(context.project):
        ask_backends(context, [spec for spec in context.layout.specs() if spec.name != WHEEL], wheels=())
        if not collector.has_stopped:
            lock_and_verify(context, (), relocking)
    elif main.file and relocking and (relocking.upgrade or relocking.packages or relocking.refresh_hashes):
        raise UsageError(f"{shown(main.file)} is not wheelproof's to change: upgrade it with the tool that wrote it")
    if main.file and not collector.has_stopped and not context.layout.owner(main.file, context.layout.specs()):
        verify_locks(context, select_locks(context.project, [main.file], []))
    if builds:
        builds.relocking = None


def chosen_lock(context: Context, options: PlanOptions) -> MainLock:
    """The lock that the application is to run with. Raises UsageError if there is none."""
    require_suite(context.settings)
    api_modules(context.settings, archive=None)  # so that a mistake there stops the run before a lock is written
    if options.lock:
        return MainLock(file=options.lock)
    main = main_lock(context.project)
    if options.lowest and main.file and main.file not in tool_lock_paths(context.layout.root):
        inputs = shown(context.layout.inputs_folder / "main.in")
        raise UsageError(f"--lowest needs ranges to choose from, and {shown(main.file)} has only pins: add {inputs}")
    return main


def run_plan(context: Context, plan: Plan, options: PlanOptions) -> None:
    if options.lowest:  # no lock has those versions, so none has their build tools
        context.resolvers.build_lock = None
    run_checks(plan, context)


def note_members(context: Context) -> None:
    """Say what a run at a workspace's root did not check."""
    workspace = context.project.own_workspace
    if not workspace:
        return

    notes = context.collector.notes
    for member in workspace.members:
        if not member.is_package and member.folder != workspace.root:
            command = command_line(["wheelproof", "run", "--project", shown(member.folder)])
            notes.append(f"{member.name} is not a package; to run it with only its own dependencies: `{command}`")
    if left_out := tests_left_out(context.project):
        notes.append(f"the tests in {', '.join(map(shown, left_out))} did not run: add them to the `tests` setting")
