"""Whether an sdist that does not build here is at fault, or this machine may be."""

import os
import posixpath
import re
import shutil
import sysconfig
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from wheelproof.dist.sdist import Sdist
from wheelproof.dist.targets import classified_platforms, is_pure
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import Host
from wheelproof.project.building import WheelBuild
from wheelproof.resolver.backend import absent_files

_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_C_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".pyx")
_FORTRAN_SOURCES = (".f", ".f90")
NATIVE_SOURCES = (*_C_SOURCES, *_FORTRAN_SOURCES, ".rs", ".go", ".zig")
_BUILD_PRODUCTS = (".o", ".obj", ".a", ".lib", ".so", ".dylib", ".dll", ".exe")
_PROGRAM_NAME = re.compile(r"[a-z0-9_+-]+(\d\.\d+)?")
_LACKS_MODULE = re.compile(r"(?m)^\W*ModuleNotFoundError: No module named '(?!_)")


def build_failure(sdist: Sdist, place: Place, package: str, build: WheelBuild, doubt: str | None = None) -> Finding:
    """The finding for a failed build. With a reason to doubt that the sdist is at fault, it is a warning."""
    heading = f"{sdist.path.name} does not build on Python {build.interpreter.python.series}"
    if not doubt:
        return Rule.BUILD_FAILED.at(
            place, f"{heading}:\n{build.failure}", package=package, cause=(sdist.path, str(build.failure))
        )
    return Rule.BUILD_FAILED.at(
        place,
        f"{heading} here, but {doubt}:\n{build.failure}",
        "prove it on a machine that has what its build needs",
        package=package,
        severity="warning",
    )


def doubt_about(
    sdist: Sdist, output: str, host: Host, wheels: Sequence[LocalPackage] = (), known: Collection[str] = ()
) -> str | None:
    """Why the failure may be this machine's, or None. `known` has paths that the project has outside the sdist."""
    absent = absent_files(output)
    if any(_is_left_out(path, sdist, known) for path in absent):
        return None
    if _LACKS_MODULE.search(output) and not _is_for_other_systems(sdist, host):
        return None  # a build is isolated, so no machine has a build requirement that the sdist does not state
    if _is_for_other_systems(sdist, host):
        return "its classifiers name only other systems"
    if header := next((path for path in absent if path.endswith(_HEADERS)), None):
        return f"{header} may be a system header that this machine lacks"
    if tool := _lacking_tool(sdist, output):
        return f"this machine has no {tool}"
    if wheels and not all(map(is_pure, wheels)):
        return "it has native code, which may need tools or libraries that this machine lacks"
    return None


def _is_left_out(absent: str, sdist: Sdist, known: Collection[str]) -> bool:
    """Whether a file that the build did not find is one that the sdist should have had."""
    path = PurePosixPath(posixpath.normpath(absent))
    if os.path.isabs(absent) or str(path) in sdist.paths or path.suffix in _BUILD_PRODUCTS:
        return False
    if path.suffix in _HEADERS:
        return _is_own_header(path, sdist, known)
    return not _PROGRAM_NAME.fullmatch(absent) and not str(path).startswith("build/")


def _is_own_header(header: PurePosixPath, sdist: Sdist, known: Collection[str]) -> bool:
    """Whether the project has the header elsewhere, and the sdist does not."""
    ending = "/" + str(header).replace("../", "")
    if any(f"/{path}".endswith(ending) for path in sdist.paths):
        return False
    return any(f"/{path}".endswith(ending) for path in known)


def _is_for_other_systems(sdist: Sdist, host: Host) -> bool:
    named = {platform.sys_platform for platform in classified_platforms(sdist.fields.get("classifiers", []))}
    return bool(named) and host.sys_platform not in named


def _lacking_tool(sdist: Sdist, output: str) -> str | None:
    """A compiler that the sdist's sources need, that the build speaks of, and that is not installed."""
    suffixes = {PurePosixPath(path).suffix.lower() for path in sdist.paths}
    needs = {
        _compiler("CC", "cl"): _C_SOURCES,
        _compiler("CXX", "cl"): _C_SOURCES,
        "cargo": (".rs",),
        "rustc": (".rs",),
        "gfortran": _FORTRAN_SOURCES,
        "go": (".go",),
    }
    for tool, sources in needs.items():
        is_named = re.search(rf"(?i)(?<!\w){re.escape(tool)}(?!\w)", output)
        if is_named and suffixes.intersection(sources) and not shutil.which(tool):
            return tool
    return None


def _compiler(variable: str, default: str) -> str:
    command = os.environ.get(variable) or sysconfig.get_config_var(variable) or default
    program, _, _ = command.strip().partition(" ")
    return program
