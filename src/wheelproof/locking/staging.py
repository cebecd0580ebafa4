"""One lock for one Python, solved and written out in memory, with the reason for each change."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.companion import companion_path
from wheelproof.formats.lockfile import write_lock
from wheelproof.index.sources import is_default_index
from wheelproof.locking.baseline import unvouched_lines
from wheelproof.locking.companions import merged_git_pins
from wheelproof.locking.merge import Solutions, merged_pins, solve_platforms
from wheelproof.locking.pin_differences import pin_differences
from wheelproof.locking.reasons import explained, held_back
from wheelproof.locking.solve import Solver
from wheelproof.locking.trees import Expansion
from wheelproof.model.findings import Finding
from wheelproof.model.locks import CARRIED, Header, Lock, Option
from wheelproof.model.origins import ArchiveOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.report import Change
from wheelproof.model.sources import VIA_SOURCES
from wheelproof.model.targets import Target
from wheelproof.model.text import without_login
from wheelproof.system.files import relative, shown, url_path
from wheelproof.system.secrets import secrets_in


@dataclass(frozen=True)
class Staged:
    text: str
    changes: list[Change]
    warnings: list[Finding]
    notes: list[str]
    how: str  # which engine did what
    git_pins: list[Pin]  # for the companion


def stage(solver: Solver, expansions: Mapping[Target, Expansion], header: Header, path: Path, root: Path) -> Staged:
    """Make the text of the lock at `path`, and write nothing. Raises Defect if a target has no solution."""
    inputs = {target: expansion.inputs for target, expansion in expansions.items()}
    solutions = solve_platforms(solver, inputs)
    closures = {target: solution.closure for target, solution in solutions.items()}
    git_pins = merged_git_pins(expansions, closures)
    if git_pins:
        header = replace(header, companion=companion_path(path).name)
    pins = list(merged_pins(solutions))
    if header.keeps_extras:
        pins = [_with_extras(pin, solutions) for pin in pins]
    lock = Lock(
        path=shown(path),
        pins=tuple(_portable_pin(pin, root) for pin in pins),
        options=_carried_options([*solver.options, *_source_lines(solver.options, solutions)], path, root),
        header=header,
    )
    text = write_lock(lock)
    changes = [explained(change, lock, solver.lock_options, solutions) for change in _changes(solver.old, lock)]
    changes += _dropped_lines(solver.old, lock)
    warnings: list[Finding] = []
    notes: list[str] = []
    for solution in solutions.values():
        warnings.extend(solution.warnings)
        notes.extend(held_back(solution, solver))
    return Staged(text, changes, warnings, notes, how=_who_resolved(solutions), git_pins=git_pins)


def _changes(old: Lock | None, new: Lock) -> list[Change]:
    """Of another tool's lock, only the pins that had to move count. The rest are new to ours, or not meant for it."""
    pins = old.pins if old else ()
    if old and old.tool:
        releases = {(pin.name, pin.version) for pin in new.pins}
        moved = {pin.name for pin in new.pins} - {pin.name for pin in pins if (pin.name, pin.version) in releases}
        pins = tuple(pin for pin in pins if pin.name in moved)
    return [replace(change, files=(new.path,)) for change in pin_differences(Lock(new.path, pins), new)]


def _dropped_lines(old: Lock | None, new: Lock) -> list[Change]:
    """The index lines that someone had put in the lock itself."""
    lines = unvouched_lines(old, new.options) if old else []
    return [
        Change(line.name, line.written or "on", None, "no input has this line", files=(new.path,)) for line in lines
    ]


def _with_extras(pin: Pin, solutions: Solutions) -> Pin:
    """Name the extras that are asked of the package on every target that uses it, for a pip older than 23.3.

    pip would look for the dependencies of an extra on a target that does not need it, and find no pins.
    """
    if pin.archive and pin.archive.url.startswith("file:"):
        return pin
    asked = []
    for target, solution in solutions.items():
        if target.matches(pin.marker) and pin.name in solution.closure.reached:
            asked.append(solution.closure.reached[pin.name])
    if not asked:
        return pin
    everywhere = set.intersection(*asked)
    everywhere.discard("")  # it stands for the package itself
    return replace(pin, extras=frozenset(everywhere))


def _who_resolved(solutions: Solutions) -> str:
    platforms: dict[str, list[str]] = {}
    for target, solution in solutions.items():
        for engine in sorted(solution.engines):
            names = platforms.setdefault(engine, [])
            if str(target.platform) not in names:
                names.append(str(target.platform))
    if not platforms:
        return "no resolver ran"
    return "; ".join(f"{engine} resolved {', '.join(names)}" for engine, names in platforms.items())


def _source_lines(options: Iterable[Option], solutions: Solutions) -> list[Option]:
    """A line for each pin's own index that the lock would not name otherwise, so that pip finds the pin."""
    named = {option.identity[1] for option in options}
    lines = {}
    for solution in solutions.values():
        for name in solution.pins:
            for option in (source.origin for source in solution.view.index.stated_sources(name)):
                if isinstance(option, Option) and not is_default_index(option) and option.identity[1] not in named:
                    lines[option.identity[1]] = replace(option, name=option.name.replace("--index", "--extra-index"))
    return [lines[address] for address in sorted(lines)]


def _carried_options(options: Iterable[Option], lock: Path, root: Path) -> tuple[Option, ...]:
    """The option lines that the lock repeats, each once."""
    carried = {}
    for option in options:
        if option.name in CARRIED:
            carried[option.identity] = _portable_option(option, lock, root)
    return tuple(carried.values())


def _portable_option(option: Option, lock: Path, root: Path) -> Option:
    is_folder = not option.value.startswith(("http", "file:")) and (
        option.name == "--find-links" or VIA_SOURCES in option.via
    )
    if is_folder and not _has_variable(option.written):
        # pip looks for links beside the lock first, and for an index only from where it runs.
        written = relative(Path(option.value), lock.parent if option.name == "--find-links" else root)
    else:
        written = _without_secrets(option.written)
    return replace(option, written=written)


def _portable_pin(pin: Pin, root: Path) -> Pin:
    """Spell an archive's location with no secret, and no path of this machine."""
    if not pin.archive:
        return pin
    url = pin.archive.url
    written = _without_secrets(pin.archive.written)
    if url.startswith("file:") and not _has_variable(written):
        written = relative(url_path(url), root)
        if not written.startswith("../"):
            written = f"./{written}"
        if subdirectory := pin.archive.subdirectory:
            written = f"file:{written}#subdirectory={subdirectory}"
    return replace(pin, origin=ArchiveOrigin(url, written))


def _has_variable(written: str) -> bool:
    return "${" in written


def _without_secrets(written: str) -> str:
    """Drop a login or token that is spelled out, for the installer's own settings to supply. Variables stay."""
    if not secrets_in(written):
        return written
    address, mark, fragment = without_login(written).partition("#")
    address, _, query = address.partition("?")
    kept = [parameter for parameter in query.split("&") if parameter and not secrets_in(f"?{parameter}")]
    if kept:
        address += "?" + "&".join(kept)
    return address + mark + fragment
