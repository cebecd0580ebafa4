"""The file beside a lock that pins its git requirements, which pip refuses in a file with hashes.

In each pin, the origin's `revision` is the commit, and `specifier` is the revision that was asked for.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.lines import RequirementLine, expand
from wheelproof.formats.requirements import Reader, repository
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Place
from wheelproof.model.locks import Header, Lock
from wheelproof.model.origins import (
    GitOrigin,
    GitRequest,
    address_of,
    is_commit,
    request_of,
    subdirectory_fragment,
    why_refused,
)
from wheelproof.model.pins import Pin
from wheelproof.system.files import shown
from wheelproof.system.secrets import refuse_secrets, secrets_in

SUFFIX = ".vcs.txt"
_SIGNATURE = "# Git requirements pinned by wheelproof."
_REVISION = "revision:"


def vcs_lock_path(lock: Path) -> Path:
    return lock.with_name(lock.name.removesuffix(".txt") + SUFFIX)


def is_vcs_lock(data: bytes) -> bool:
    return data.startswith(_SIGNATURE.encode())


def vcs_pins(lock: Lock | None) -> list[Pin]:
    """The pins that came from the VCS lock beside it."""
    if not lock or not lock.header.companion:
        return []
    return [pin for pin in lock.pins if isinstance(pin.origin, GitOrigin)]


def hashed_part(lock: Lock) -> Lock:
    """The lock without the pins of the VCS lock beside it."""
    if not lock.header.companion:
        return lock
    return replace(lock, pins=tuple(pin for pin in lock.pins if not isinstance(pin.origin, GitOrigin)))


def git_origin(pin: Pin) -> GitOrigin:
    assert isinstance(pin.origin, GitOrigin)
    return pin.origin


def commit_of(pin: Pin) -> str:
    return git_origin(pin).revision or ""


def asked_of(pin: Pin) -> GitRequest:
    """The request that the pin answers."""
    return request_of(git_origin(pin))._replace(revision=pin.specifier)


def git_pin(name: str, asked: GitOrigin, commit: str) -> Pin:
    """Pin a git requirement to a commit. Variables in its URL stay, and a login that is spelled out goes."""
    url = repository(asked.written, asked.written).url
    if "${" not in url or secrets_in(url) or expand(url) != asked.url:
        url = f"git+{address_of(asked.url)}"
    written = f"{url}@{commit}{subdirectory_fragment(asked.subdirectory)}"
    origin = GitOrigin(asked.url, written, commit, asked.subdirectory)
    return Pin(name, None, origin=origin, specifier=asked.revision or "")


def write_vcs_lock(pins: Iterable[Pin], path: Path) -> str:
    lines = [
        f"{_SIGNATURE} Update them with `wheelproof lock`.",
        f"# Install the lock first, then: pip install --no-deps -r {path.name}",
        "",
    ]
    for pin in sorted(pins, key=lambda pin: (pin.name, pin.marker or "")):
        lines.extend(_entry_lines(pin))
    text = "\n".join(lines) + "\n"
    refuse_secrets(text, shown(path))
    return text


def _entry_lines(pin: Pin) -> Iterator[str]:
    head = f"{pin.name} @ {git_origin(pin).written}"
    if pin.marker:
        head += f" ; {pin.marker}"
    yield head
    if pin.specifier:
        yield f"    # {_REVISION} {pin.specifier}"
    for via in sorted(pin.via):
        yield f"    # via {via}"


def with_vcs_lock(lock: Lock, path: Path, reader: Reader) -> Lock:
    """Add the pins and the problems of the VCS lock that the header of the lock at `path` names."""
    name = lock.header.companion
    if not name:
        return lock
    if not name.endswith(SUFFIX) or Path(name).name != name:
        message = f"{lock.path} names the VCS lock {name}, which is not a *{SUFFIX} file beside it"
        return replace(lock, problems=(*lock.problems, Rule.LOCK_INVALID.at(Place(lock.path), message)))
    beside = path.with_name(name)
    try:
        data = reader.load(beside)
    except UsageError as error:
        missing = Rule.STALE.at(Place(lock.path), f"the VCS lock of {lock.path} is missing: {error}")
        return replace(lock, problems=(*lock.problems, missing))
    vcs_lock = read_vcs_lock(beside, data, reader)
    return replace(lock, pins=(*lock.pins, *vcs_lock.pins), problems=(*lock.problems, *vcs_lock.problems))


def read_vcs_lock(path: Path, data: bytes, reader: Reader) -> Lock:
    """A VCS lock on its own."""
    parsed = reader.read(path, data)
    problems = list(parsed.problems)
    reported = {problem.line for problem in problems}
    pins = []
    for entry in parsed.entries:
        place = entry.requirement.place
        if place and place.line in reported:
            continue
        if fault := _fault(entry):
            problems.append(Rule.LOCK_INVALID.at(place, f"this line cannot be in a VCS lock: {fault}"))
        else:
            pins.append(_pin(entry))
    for option in parsed.options:
        problems.append(Rule.LOCK_INVALID.at(option.place, f"{option.name} cannot be in a VCS lock"))
    return Lock(shown(path), tuple(pins), header=Header(companion=path.name), problems=tuple(problems))


def _fault(entry: RequirementLine) -> str | None:
    origin = entry.requirement.origin
    if not isinstance(origin, GitOrigin) or not entry.requirement.name or not is_commit(origin.revision):
        return "it is not NAME @ git+URL@COMMIT"
    return why_refused(origin)


def _pin(entry: RequirementLine) -> Pin:
    requirement = entry.requirement
    asked = ""
    for comment in map(str.strip, entry.comments):
        if comment.startswith(_REVISION):
            asked = comment.removeprefix(_REVISION).strip()
    return Pin(
        name=requirement.name,
        version=None,
        marker=requirement.marker,
        origin=requirement.origin,
        via=entry.via,
        place=requirement.place,
        is_faulty=entry.is_faulty,  # so that no check of hashed pins applies to it
        specifier=asked,
    )
