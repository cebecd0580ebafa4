"""Telling the user why a pin changed, and why a newer version was not chosen."""

from collections.abc import Iterator
from dataclasses import replace

from wheelproof.locking.merge import Solutions
from wheelproof.locking.solve import LockOptions, Solution, Solver
from wheelproof.model.locks import Lock
from wheelproof.model.pins import Pin
from wheelproof.model.releases import best_file
from wheelproof.model.report import Change
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.model.via import Via


def explained(change: Change, lock: Lock, lock_options: LockOptions, solutions: Solutions) -> Change:
    """Give the change its reason. `lock` is the new lock."""
    if change.new is None:
        reason = _why_removed(change.package, lock)
    elif change.old is None:
        reason = _why_added(change.package, lock)
    elif change.old != change.new or change.hashes_added or change.hashes_removed:
        reason = _why_changed(change, lock_options, solutions)
    else:
        return change  # only its marker differs, which it says already
    return replace(change, reason=reason)


def _why_removed(name: str, lock: Lock) -> str:
    if any(pin.name == name for pin in lock.pins):
        return "another version serves its platforms"
    return "nothing asks for it any more"


def _why_added(name: str, lock: Lock) -> str:
    askers: set[Via] = set()
    for pin in lock.pins:
        if pin.name == name:
            askers.update(via for via in pin.via if not via.is_constraint)
    names = [asker.name for asker in sorted(askers)]
    return f"needed by {some(names)}"


def _why_changed(change: Change, lock_options: LockOptions, solutions: Solutions) -> str:
    if lock_options.names(change.package):
        return f"-P {change.package}"
    if lock_options.upgrade:
        return "--upgrade"
    if change.old != change.new:
        return _why_moved(change.package, solutions)
    if lock_options.refresh_hashes:
        return "--refresh-hashes"
    return "the lock had no hash for a file that installs"


def _why_moved(name: str, solutions: Solutions) -> str:
    parents: set[str] = set()
    for solution in solutions.values():
        if reason := solution.reasons.get(name):
            return reason
        edges = solution.closure.edges.get(name, ())
        parents.update(str(edge.parent) for edge in edges if edge.parent)
    askers = some(sorted(parents)) or "the inputs"
    return f"it no longer fits what {askers} need"


def held_back(solution: Solution, solver: Solver) -> Iterator[str]:
    """Note where plain pip-compile on this machine would have chosen a newer version than the target allows."""
    target = solution.view.target
    host = solver.engines.host
    if not solution.engines or not host.can_run(target.platform) or solver.lock_options.lowest:
        return
    here = host.target(target.python)
    if interpreter := solver.engines.interpreter(target.python):
        here = host.target(interpreter.python)
    kept = solver.kept(target)
    for pin in solution.evidence_by_pin:
        if pin.name in kept and kept[pin.name].version == pin.version:
            continue
        if note := _newer_version_note(pin, solution, here):
            yield note


def _newer_version_note(pin: Pin, solution: Solution, here: Target) -> str | None:
    if pin.archive or not pin.version:
        return None
    view = solution.view
    for version in view.index.project(pin.name).versions:
        if version <= pin.version:
            break
        if version.is_prerelease:
            continue
        if not all(edge.requirement.allows(version) for edge in solution.closure.edges[pin.name]):
            continue
        file = best_file(view.files(pin.name, version), here, view.policy.binary)
        if file is None or file.yanked is not None:
            continue
        if hidden := view.hidden(pin.name, version):
            return f"{pin.name} {version} was not chosen for {view.target}: {hidden.explanation}"
    return None
