"""One lock for one Python, solved and written out in memory, with the reason for each change."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.lines import secrets_in
from wheelproof.formats.lockfile import write_lock
from wheelproof.locking.changes import changes_between
from wheelproof.locking.merge import Solutions, merged_pins, solve_platforms
from wheelproof.locking.solve import Solution, Solver
from wheelproof.model.findings import Finding
from wheelproof.model.origins import ArchiveOrigin
from wheelproof.model.pins import CARRIED, Header, Lock, Option, Pin, TargetInputs
from wheelproof.model.releases import best_file
from wheelproof.model.report import Change
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.system.files import relative, shown, url_path
from wheelproof.system.secrets import SECRET_PARAMETER


@dataclass(frozen=True)
class Staged:
    text: str
    changes: list[Change]
    warnings: list[Finding]
    notes: list[str]
    how: str  # which engine did what


def stage(solver: Solver, inputs: Mapping[Target, TargetInputs], header: Header, path: Path, root: Path) -> Staged:
    solutions = solve_platforms(solver, inputs)
    pins = tuple(_portable(pin, root) for pin in merged_pins(solutions))
    options = {option.identity: _public(option, path) for option in solver.options}
    lock = Lock(shown(path), pins, tuple(option for option in options.values() if option.name in CARRIED), header)
    engines: dict[str, list[str]] = {}
    for target, solution in solutions.items():
        for engine in sorted(solution.engines):
            engines.setdefault(engine, []).append(str(target.platform))
    return Staged(
        write_lock(lock),
        [_explained(change, lock, solver, solutions) for change in changes_between(solver.old, lock)],
        [warning for solution in solutions.values() for warning in solution.warnings],
        [note for solution in solutions.values() for note in _held_back(solution, solver)],
        "; ".join(f"{engine} resolved {', '.join(names)}" for engine, names in engines.items()) or "no resolver ran",
    )


def _without_secrets(written: str) -> str:
    """Variables stay as they are. A login that is spelled out is left for the installer's own settings to supply."""
    if not secrets_in(written):
        return written
    written = re.sub(r"(?<=://)[^/\s]+@", "", written)
    return SECRET_PARAMETER.sub(lambda match: "?" if match[1].startswith("?") else "", written).rstrip("?")


def _public(option: Option, lock: Path) -> Option:
    if option.name == "--find-links" and "${" not in option.written and not option.value.startswith("http"):
        return replace(option, written=relative(Path(option.value), lock.parent))  # pip looks beside the lock first
    return replace(option, written=_without_secrets(option.written))


def _portable(pin: Pin, root: Path) -> Pin:
    if not pin.archive:
        return pin
    written = _without_secrets(pin.archive.written)
    if pin.archive.url.startswith("file:") and "${" not in written:
        written = relative(url_path(pin.archive.url), root)
        written = written if written.startswith("../") else f"./{written}"
    return replace(pin, origin=ArchiveOrigin(pin.archive.url, written))


def _explained(change: Change, lock: Lock, solver: Solver, solutions: Solutions) -> Change:
    name, lock_options = change.package, solver.lock_options
    forced = next((solution.reasons[name] for solution in solutions.values() if name in solution.reasons), None)
    if change.new is None:
        is_still_pinned = any(pin.name == name for pin in lock.pins)
        reason = "another version serves its platforms" if is_still_pinned else "nothing asks for it any more"
    elif change.old is None:
        via = sorted(
            {parent for pin in lock.pins if pin.name == name for parent in pin.via if not parent.is_constraint}
        )
        reason = f"needed by {some(parent.name for parent in via)}"
    elif change.old == change.new and not (change.hashes_added or change.hashes_removed):
        return change
    elif lock_options.names(name):
        reason = f"-P {name}"
    elif lock_options.upgrade:
        reason = "--upgrade"
    elif change.old == change.new:
        reason = "--refresh-hashes" if lock_options.refresh_hashes else "no locked hash served a target"
    else:
        reason = forced or f"it no longer fits what {some(_parents(name, solutions.values())) or 'the inputs'} need"
    return replace(change, reason=reason)


def _parents(name: str, solutions: Iterable[Solution]) -> Sequence[str]:
    edges = (edge for solution in solutions for edge in solution.closure.edges.get(name, ()))
    return sorted({str(edge.parent) for edge in edges if edge.parent})


def _held_back(solution: Solution, solver: Solver) -> Iterator[str]:
    """Where plain pip-compile on this machine would have chosen a newer version than the target allows."""
    view = solution.view
    if not (solution.engines and solver.engines.host.can_run(view.target.platform)) or solver.lock_options.lowest:
        return
    found = solver.engines.interpreter(view.target.python)
    here, kept = (
        Target(found.python if found else view.target.python, solver.engines.host.platform),
        solver.kept(view.target),
    )
    for pin in solution.evidence_by_pin:
        if pin.archive or not pin.version or (pin.name in kept and kept[pin.name].version == pin.version):
            continue
        for version in view.index.project(pin.name).versions:
            if version <= pin.version:
                break
            if version.is_prerelease or not all(
                edge.requirement.allows(version) for edge in solution.closure.edges[pin.name]
            ):
                continue
            file = best_file(view.files(pin.name, version), here, view.policy)
            if file and file.yanked is None and (why := view.why_hidden(pin.name, version)):
                yield f"{pin.name} {version} was passed over for {view.target}: {why}"
                break
