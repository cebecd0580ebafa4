"""The checks themselves: a lock, the evidence about its pins and a target go in, and findings come out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.pins import BinaryPolicy, Lock, Pin, TargetInputs
from wheelproof.model.releases import OTHER, IndexFile, Release, best_file, fitting
from wheelproof.model.targets import Target
from wheelproof.model.text import some
from wheelproof.system.excerpts import one_line
from wheelproof.verifying.closure import Closure, Edge, walk, wanted_anywhere
from wheelproof.verifying.evidence import Evidence, EvidenceByPin


def check_text(pins: Iterable[Pin]) -> Iterator[Finding]:
    """What is wrong with one target's pins before the index is asked."""
    first: dict[str, Pin] = {}
    for pin in pins:
        if pin.is_faulty:
            continue
        if not pin.is_exact:
            yield Rule.UNPINNED.at(pin, f"{pin.name} is not pinned to one exact version")
            continue
        if not pin.hashes:
            yield Rule.HASH_MISSING.at(pin, f"{pin} has no hash")
        other = first.setdefault(pin.name, pin)
        if other.version != pin.version or (other.archive and pin.archive and other.archive != pin.archive):
            yield Rule.DUPLICATE_PIN.at(pin, f"{pin} is pinned beside {other} ({other.place})")
        elif other.hashes and pin.hashes and not other.hashes & pin.hashes:
            yield Rule.DUPLICATE_PIN.at(pin, f"{pin} is pinned twice with no hash in common ({other.place})")


def check_pin(
    evidence: Evidence, target: Target, policy: BinaryPolicy, uploaded_before: datetime | None = None
) -> Iterator[Finding]:
    pin, release, file = evidence.pin, evidence.release, evidence.file
    if evidence.mismatch:
        yield Rule.HASH_MISMATCH.at(pin, f"{pin}: {evidence.mismatch}")
    if release is None:
        return
    yield from check_release(pin, release)
    if not release.files:
        return
    if file is None:
        yield _nothing_fits(pin, release, target, policy)
        return
    yield from _chosen_file(evidence, file, target)
    best = best_file((other for other in release.files if other.version == file.version), target, policy)
    if best and best.filename != file.filename and best.yanked is None and not pin.archive:
        yield Rule.HASH_INCOMPLETE.at(pin, f"{pin} has a file that suits better than any locked one")
    elif not file.is_wheel and not pin.archive and policy.allows(pin.name, wheel=True):
        yield Rule.SDIST_ONLY.at(pin, f"{pin} has no wheel that fits, so it would be built from source")
    if uploaded_before and file.uploaded and file.uploaded > uploaded_before:
        yield Rule.TOO_NEW.at(pin, f"{pin} was uploaded on {file.uploaded:%Y-%m-%d}, later than --min-age allows")
    yield from _vulnerabilities(evidence)


def check_release(pin: Pin, release: Release) -> Iterator[Finding]:
    """What holds whatever the target."""
    yield from _project(pin, release)
    if release.files:
        yield from _hashes(pin, release)
    elif release.status != "quarantined":  # which hides the files, and is the better explanation
        yield _not_found(pin, release)


def _project(pin: Pin, release: Release) -> Iterator[Finding]:
    if release.rivals:
        message = f"{pin.name} has different files on {' and '.join(release.rivals)}, and pip takes from both"
        yield Rule.MULTIPLE_INDEXES.at(pin, message)
    if release.status in ("archived", "deprecated", "quarantined"):
        reason = f": {one_line(release.status_reason)}" if release.status_reason else ""
        message = f"{pin.name} is {release.status}{reason}"
        if release.status == "quarantined":
            yield Rule.PROJECT_STATUS.at(pin, message, "remove it: the index holds it to be unsafe", severity="error")
        else:
            yield Rule.PROJECT_STATUS.at(pin, message)


def _not_found(pin: Pin, release: Release) -> Finding:
    if pin.archive:
        return Rule.NOT_FOUND.at(pin, f"{pin.name} is not at {pin.archive.written}", "correct the path or URL")
    if release.project_exists:
        return Rule.NOT_FOUND.at(pin, f"{pin} is not on the index, though other releases are or were")
    return Rule.NOT_FOUND.at(pin, f"{pin} is not on the index: there is no project of that name")


def _hashes(pin: Pin, release: Release) -> Iterator[Finding]:
    owners = {digest: file.filename for file in release.files for digest in file.hashes}
    unknown = sorted(pin.hashes - owners.keys())
    for listed in pin.listed:
        if owners.get(listed.digest, listed.filename) != listed.filename:
            yield Rule.HASH_MISMATCH.at(pin, f"{pin} lists {listed.filename} with the hash of {owners[listed.digest]}")
    if unknown and pin.archive and len(unknown) == len(pin.hashes):
        actual = f"sha256:{release.files[0].sha256}"
        yield Rule.HASH_MISMATCH.at(pin, f"{pin.name} at {pin.archive.written} has {actual}, not the locked hash")
    elif unknown:
        named = [
            f"{digest[:19]}..." + (f" belongs to {release.owners[digest]}" if digest in release.owners else "")
            for digest in unknown
        ]
        count = "a hash that matches" if len(unknown) == 1 else f"{len(unknown)} hashes that match"
        hint = Rule.HASH_UNKNOWN.fix.replace("NAME", pin.name)
        yield Rule.HASH_UNKNOWN.at(pin, f"{pin} has {count} no file of that release: {some(named, 2)}", hint)


def _nothing_fits(pin: Pin, release: Release, target: Target, policy: BinaryPolicy) -> Finding:
    files = [file for file in release.files if file.kind != OTHER]
    locked = [file for file in files if file.hashes & pin.hashes] or files
    if best_file(files, target, policy):
        message = f"{pin} has a file that fits, but its hash is not in the lock"
        return Rule.NO_INSTALLABLE_FILE.at(pin, message, "run `wheelproof lock --refresh-hashes`")
    relevant = fitting(locked, target, policy) or locked
    if relevant and not any(target.python.satisfies(file.requires_python) for file in relevant):
        return _python_excluded(pin, relevant[0].requires_python)
    if fitting(locked, target, BinaryPolicy()):
        return Rule.NO_INSTALLABLE_FILE.at(
            pin, f"{pin} has no file that fits and that --only-binary or --no-binary allows"
        )
    tags = some(sorted({file.kind for file in locked})) or "none"
    return Rule.NO_INSTALLABLE_FILE.at(pin, f"{pin} has no sdist and no wheel that fits (its wheels: {tags})")


def _python_excluded(pin: Pin, requires_python: str | None) -> Finding:
    return Rule.PYTHON_EXCLUDED.at(pin, f"{pin} requires Python {one_line(requires_python or '')}")


def _chosen_file(evidence: Evidence, file: IndexFile, target: Target) -> Iterator[Finding]:
    pin, metadata = evidence.pin, evidence.metadata
    if file.yanked is not None:
        yield Rule.YANKED.at(pin, f"{pin} was yanked: {one_line(file.yanked) or 'no reason given'}")
    if not metadata:
        return
    if metadata.fault:
        message = f"{pin} cannot be installed, because {metadata.fault}"
        yield Rule.NO_INSTALLABLE_FILE.at(pin, message, "pin another release: `wheelproof lock` passes this one over")
    elif not target.python.satisfies(metadata.requires_python):
        yield _python_excluded(pin, metadata.requires_python)
    elif metadata.is_dynamic:
        yield Rule.UNVERIFIED.at(pin, f"{pin} states its dependencies only when it is built, so they were not checked")


def _vulnerabilities(evidence: Evidence) -> Iterator[Finding]:
    """PyPI lists one flaw once for each database that knows it."""
    pin, seen = evidence.pin, set[str]()
    for advisory in evidence.advisories:
        names = [advisory.id, *advisory.aliases]
        if seen.isdisjoint(names):
            summary = f": {one_line(advisory.summary, 200)}" if advisory.summary else ""
            fixed = f"fixed in {some(advisory.fixed_in)}: run `wheelproof lock -P {pin.name}`"
            hint = fixed if advisory.fixed_in else "no fixed release is listed: replace the package, or ignore this"
            yield Rule.VULNERABLE.at(pin, f"{pin} has the known vulnerability {some(names, 4)}{summary}", hint)
        seen.update(names)


def check_closure(lock: Lock, closure: Closure, evidence_by_pin: EvidenceByPin) -> Iterator[Finding]:
    """One finding for each package that is missing or out of range, however many others ask for it."""
    missing: dict[str, list[Edge]] = {}
    for edge in closure.missing:
        missing.setdefault(edge.requirement.name, []).append(edge)
    for name, edges in missing.items():
        edge = min(edges, key=lambda edge: edge.parent is not None)
        off = next((pin for pin in lock.pins if pin.name == name), None)
        absent = f"its pin applies only where {off.marker}" if off else f"{name} is not pinned"
        if edge.parent:
            others = sorted({other.parent.name for other in edges if other.parent} - {edge.parent.name})
            also = f" ({some(others)} too)" if others else ""
            message = f"{_asks(edge)}{also}, but {absent}"
            yield Rule.DEPENDENCY_MISSING.at(edge.parent.place, message, package=name)
        else:
            yield Rule.STALE.at(
                edge.requirement.place or Place(lock.path), f"{_asks(edge)}, but {absent}", package=name
            )
    places = {pin.name: pin.place for pin in evidence_by_pin}
    stale: set[str] = set()
    for edge, version in closure.conflicts:
        name = edge.requirement.name
        has = "the lock pins" if name in places else "the wheel at hand is"
        message = f"{_asks(edge)}, but {has} {name} {version or ''}".rstrip()
        if edge.parent:
            yield Rule.DEPENDENCY_CONFLICT.at(edge.parent.place, message, package=name)
        elif edge.requirement in lock.constraints:
            yield Rule.DEPENDENCY_CONFLICT.at(places.get(name), message, package=name)
        elif name not in stale:
            stale.add(name)
            yield Rule.STALE.at(places.get(name) or edge.requirement.place, message, package=name)


def _asks(edge: Edge) -> str:
    requirement = edge.requirement
    if edge.parent:
        asker = f"{edge.parent.name}[{edge.extra}] {edge.parent.version}" if edge.extra else str(edge.parent)
        condition = (
            f" where {requirement.marker}"
            if requirement.marker and not requirement.marker.startswith("extra ==")
            else ""
        )
        return f"{asker} needs {requirement}{condition}"
    asker = (
        str(requirement.place)
        if requirement.place and (not requirement.via or requirement.via.is_file)
        else str(requirement.via or "")
    )
    return f"{asker} {'allows only' if edge.is_constraint else 'needs'} {requirement}"


def check_unused(
    lock: Lock,
    inputs: Mapping[Target, TargetInputs | None],
    evidence_by_pin: Mapping[Target, EvidenceByPin],
    *,
    exact: bool,
) -> Iterator[Finding]:
    """A pin is unused if it is on every target that it applies to.

    Unless `exact`, one that another platform or Python would need is not: locks are often shared between them.
    """
    has_comments = any(pin.via for pin in lock.pins)
    idle: dict[Pin, list[Target]] = {}
    used: set[Pin] = set()
    for target, known in evidence_by_pin.items():
        if not (given := inputs[target]) or given.is_partial:
            continue
        closure = walk(given, known, target)
        is_blind = (closure.unread and not has_comments) or closure.missing  # an unseen package may need it
        is_enough = exact or all(pin.name in closure.reached for pin in known)
        wanted = closure.reached if is_enough else wanted_anywhere(given, known, closure)
        for pin in known:
            if is_blind or pin.name in wanted or pin.optional or not pin.is_exact:
                used.add(pin)
            else:
                idle.setdefault(pin, []).append(target)
    for pin, targets in idle.items():
        if pin not in used:
            yield Rule.UNUSED_PIN.at(pin, f"{pin} is pinned, but nothing asks for it").on(*targets)


def as_stale(finding: Finding) -> Finding:
    return replace(finding, code=Rule.STALE.code, severity="error", hint=Rule.STALE.fix)
