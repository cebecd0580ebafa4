"""The sdist builds, and gives the wheel that is released beside it."""

import contextlib
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from packaging.utils import canonicalize_name, canonicalize_version

from wheelproof.checks.plan import Plan, ReleaseFiles, claim_result
from wheelproof.dist.archive import Archive, open_archive
from wheelproof.dist.paths import site_path
from wheelproof.dist.sdist import Sdist
from wheelproof.dist.source_tree import open_source_tree
from wheelproof.dist.targets import is_pure, tagged_minors
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect, Finding, Severity
from wheelproof.model.locks import LocalPackage
from wheelproof.model.pins import parse_requirement
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result
from wheelproof.model.targets import ALIASES, Platform, Python, Target
from wheelproof.model.text import some
from wheelproof.project.build_failures import NATIVE_SOURCES, build_failure, doubt_about
from wheelproof.project.building import WheelBuild, build_from_sdist
from wheelproof.project.context import Context

_LISTED = 5
_EXTENSION = re.compile(r"(\.(abi3t?|cpython-[^./]+|cp\d[^./]+|pypy[^./]+))?\.(so|pyd)$")
_ANY_EXTENSION = " (compiled)"
# What repair tools bundle, and what only a platform's toolchain leaves.
_INCIDENTAL = re.compile(
    r"""[._](dy)?libs/ | (^|/)__pycache__/ | (^|/)\.load-order- | __mypyc\. | -nspkg\.pth$ | \.dSYM/
    | \.(dll|dylib|pdb|lib|exp|a)$ | (^|/)lib[^/]*\.so(\.\d+)+$ | (^|/)lib[^/]*-[0-9a-f]{8}[^/]*\.so$""",
    re.VERBOSE,
)
_VERSION_FILE = re.compile(r"(?i)(version|__about__)[^/]*$")
_PAPERWORK = re.compile(r"(?i)(authors|contributors|change(s|log)|history|readme|notice)(\.(md|rst|txt))?")
_PYTHON_SUFFIX = re.compile(r"[23]\.\d+$")
_SAME_SOURCE = "build the wheel from the sdist, as `wheelproof prove --out dist` does"


def check_sdist(plan: Plan, context: Context) -> Iterator[Result]:
    """An sdist that came with no wheel has been built already."""
    for release in plan.releases:
        if not (sdist := release.sdist):
            continue
        with claim_result(ClaimKind.SDIST, release.name, release.name, "ran") as result:
            if not release.is_built:
                _rebuild(context, release, sdist, result)
            elif not release.wheels:
                result.skip("it gave no sound wheel here")
            elif release.version and ((built := release.packages[0]).name, built.version) != (
                release.name,
                release.version,
            ):
                # pip discards an sdist that builds another project or version than its name says.
                result.add(
                    [
                        _differs(
                            release, sdist, Difference(f"is {built.name} {built.version}, unlike the sdist", "error")
                        )
                    ]
                )
        yield result


def fails_to_build(context: Context, release: ReleaseFiles) -> bool:
    with contextlib.suppress(Defect, Unavailable):
        return not release.is_built and bool(_rebuilt(context, release).failure)
    return False


def _rebuilt(context: Context, release: ReleaseFiles) -> WheelBuild:
    """Build with a Python that a released wheel is for."""
    sdist = release.sdist
    assert sdist
    interpreter = context.interpreter(sdist.requires_python, _tagged_pythons(release))
    return context.once((_rebuilt, sdist.path), lambda: build_from_sdist(context, sdist, interpreter))


def _tagged_pythons(release: ReleaseFiles) -> list[Python]:
    packages = [wheel.package for wheel in release.wheels]
    if any("py3-none-" in (each.tags or "") or "-abi3-" in (each.tags or "") for each in packages):
        return []
    return sorted({Python(minor) for each in packages for minor in tagged_minors(each)})


def _rebuild(context: Context, release: ReleaseFiles, sdist: Sdist, result: Result) -> None:
    try:
        context.interpreter(sdist.requires_python, _tagged_pythons(release))
    except Unavailable as lack:
        result.skip(str(lack))
        return
    released = [wheel.archive for wheel in release.wheels]
    build = _rebuilt(context, release)
    if build.failure:
        packages = [archive.package for archive in released]
        doubt = doubt_about(sdist, build.failure.output, context.host, packages, _known_files(context, release, sdist))
        result.add([build_failure(sdist, release.place_of(sdist.path), release.name, build, doubt)])
    elif build.wheel and released:
        target = context.host.target(build.interpreter.python)
        found = rebuilt_differences(open_archive(build.wheel, scan=False), released, sdist, target)
        result.add(_differs(release, sdist, difference) for difference in found)
    else:
        result.reason = "it builds, but there is no sound wheel to compare with"


def _known_files(context: Context, release: ReleaseFiles, sdist: Sdist) -> set[str]:
    """The paths that the project has outside its sdist."""
    root = context.settings.root
    known = {path for wheel in release.wheels for path in wheel.archive.paths}
    if any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        tree = open_source_tree(root, context.runner)
        if any("/" in path and path in tree.paths for path in sdist.paths):  # so the folder is this project's
            known |= tree.paths
    return known


def _differs(release: ReleaseFiles, sdist: Sdist, difference: "Difference") -> Finding:
    message = f"the wheel that {sdist.path.name} builds {difference.text}"
    place = release.place_of(sdist.path)
    return Rule.SDIST_DIFFERS.at(place, message, difference.hint, package=release.name, severity=difference.severity)


class Difference(NamedTuple):
    text: str  # goes on from "the wheel that the sdist builds"
    severity: Severity
    hint: str | None = None


def rebuilt_differences(
    built: Archive, released: Sequence[Archive], sdist: Sdist, target: Target
) -> Iterator[Difference]:
    """Compare a wheel that was built on `target` with the released wheel that is most like it."""

    def likeness(archive: Archive) -> tuple[bool, bool, bool]:
        package = archive.package
        return package.tags == built.package.tags, package.fits(target), target.platform.family in (package.tags or "")

    closest = max(released, key=likeness)
    if built.package.name != closest.package.name or built.package.version != closest.package.version:
        text = f"is {built.package.name} {built.package.version}, unlike {closest.path.name}"
        yield Difference(text, "error", "make the build take its name and version from files that the sdist has")
    yield from _lacking_files(built, closest, released, sdist, target)
    yield from _other_files(built, closest, sdist, target)
    yield from _dependencies(built.package, closest, target)
    yield from _entry_points(built, closest, target)


def _payload(archive: Archive) -> dict[str, str]:
    """The members that a build anywhere should give, by a name that is the same on every platform."""
    members = {}
    for member in archive.paths:
        if member.startswith(f"{archive.info}/") or _INCIDENTAL.search(member):
            continue
        path = site_path(member) or member.partition("/")[2]
        members[_EXTENSION.sub(_ANY_EXTENSION, path).removesuffix(".exe")] = member
    return members


def _lacking_files(
    built: Archive, closest: Archive, released: Sequence[Archive], sdist: Sdist, target: Target
) -> Iterator[Difference]:
    present = _payload(built)
    lacking = {path for path in _payload(closest) if path not in present}
    lacking -= {path for path in lacking if path.replace(_ANY_EXTENSION, ".py") in present}  # compiled for speed
    doubtful: set[str] = set()
    if any(path.endswith(NATIVE_SOURCES) for path in sdist.paths):
        # A build may go on without an extension that this machine cannot compile.
        doubtful |= {path for path in lacking if path.endswith(_ANY_EXTENSION)}
    paperwork = {path for path in lacking if _PAPERWORK.fullmatch(posixpath.basename(path))}
    lacking -= paperwork
    if not closest.package.fits(target):
        # Only another platform's wheel is at hand, and the build may choose its files by platform.
        for archive in released:
            lacking &= _payload(archive).keys()
        lacking -= {path for path in lacking if _is_in(sdist, path)}
        if not any(archive.package.tags and target.platform.family in archive.package.tags for archive in released):
            doubtful |= lacking
    if proved := lacking - doubtful:
        yield Difference(f"lacks {_listed(proved)}, which {closest.path.name} has", "error")
    if paperwork:
        yield Difference(f"lacks {_listed(paperwork)}, which {closest.path.name} has", "warning")
    if likely := lacking & doubtful:
        text = f"on this machine lacks {_listed(likely)}, which {closest.path.name} has"
        yield Difference(text, "warning", "check that the sdist has the sources, and this machine the tools")


def _is_in(sdist: Sdist, path: str) -> bool:
    return any(f"/{source}".endswith(f"/{path}") for source in sdist.paths)


def _other_files(built: Archive, closest: Archive, sdist: Sdist, target: Target) -> Iterator[Difference]:
    """Files that only the built wheel has, or has with other bytes. Another platform's wheel may differ in both."""
    if not closest.package.fits(target):
        return
    ours = _payload(built)
    theirs = _payload(closest)
    if added := {path for path in ours if path not in theirs and not path.endswith(_ANY_EXTENSION)}:
        yield Difference(f"has {_listed(added)}, which {closest.path.name} lacks", "warning", _SAME_SOURCE)
    changed = set()
    with zipfile.ZipFile(built.path) as our_zip, zipfile.ZipFile(closest.path) as their_zip:
        for path in ours.keys() & theirs.keys():
            if our_zip.getinfo(ours[path]).CRC == their_zip.getinfo(theirs[path]).CRC:
                continue
            is_generated = _VERSION_FILE.search(path) or not _is_in(sdist, path)
            if not is_generated and built.read(ours[path]).splitlines() != closest.read(theirs[path]).splitlines():
                changed.add(path)
    if changed:
        yield Difference(f"has other contents in {_listed(changed)} than {closest.path.name}", "warning", _SAME_SOURCE)


def _dependencies(built: LocalPackage, closest: Archive, target: Target) -> Iterator[Difference]:
    """Compare what each wheel needs where both install, since backends spell the same marker in several ways."""
    targets = [target]
    if is_pure(built) and is_pure(closest.package):
        targets += [Target(target.python, Platform.parse(alias)) for alias in ALIASES]
    extras = {"", *map(canonicalize_name, built.extras | closest.package.extras)}
    lacking: set[str] = set()
    added: set[str] = set()
    for each in targets:
        for extra in sorted(extras):
            ours = _needs(built, each, extra)
            theirs = _needs(closest.package, each, extra)
            lacking.update(_with_extra(theirs - ours, extra, lacking))
            added.update(_with_extra(ours - theirs, extra, added))
    clauses = []
    if lacking:
        clauses.append(f"does not require {_listed(lacking)}")
    if added:
        clauses.append(f"requires {_listed(added)}")
    if clauses:
        yield Difference(
            f"{' and '.join(clauses)}, unlike {closest.path.name}", _severity(closest, target), _SAME_SOURCE
        )


def _with_extra(requirements: set[str], extra: str, listed: set[str]) -> set[str]:
    """Say which extra has each, or one that only moved would read the same on both sides."""
    return {f"{each} in the extra {extra}" if extra else each for each in requirements - listed}


def _needs(package: LocalPackage, target: Target, extra: str) -> set[str]:
    """Each requirement in one spelling, so that two which read the same are the same."""
    needs = set()
    for requirement in map(parse_requirement, package.requires):
        if target.matches(requirement.marker, extra):
            clauses = sorted({_clause(each.operator, each.version) for each in requirement.specifier})
            needs.add(str(requirement) if requirement.archive else requirement.bare + ",".join(clauses))
    return needs


def _clause(operator: str, version: str) -> str:
    return operator + canonicalize_version(version, strip_trailing_zero=operator != "~=")


def _entry_points(built: Archive, closest: Archive, target: Target) -> Iterator[Difference]:
    ours = _entries(built)
    theirs = _entries(closest)
    if lacking := theirs - ours:
        text = f"lacks the entry point {_listed(lacking)}, which {closest.path.name} has"
        yield Difference(text, _severity(closest, target), _SAME_SOURCE)
    elif added := ours - theirs:
        yield Difference(
            f"has the entry point {_listed(added)}, which {closest.path.name} lacks", "warning", _SAME_SOURCE
        )


def _entries(archive: Archive) -> set[str]:
    """The entry points. A script such as `pip3.11` is named for whichever Python built it."""
    entries = [entry for entry in archive.entry_points if not _PYTHON_SUFFIX.search(entry.name)]
    return {f"{entry.name} = {entry.module}:{entry.attribute} in {entry.group}" for entry in entries}


def _severity(closest: Archive, target: Target) -> Severity:
    """A build may rightly give other metadata on another platform or Python."""
    if closest.package.fits(target):
        return "error"
    return "warning"


def _listed(items: Collection[str]) -> str:
    return some(sorted(items), _LISTED)
