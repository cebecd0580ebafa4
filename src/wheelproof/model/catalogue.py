"""Every kind of finding, with its cause and its fix. `explain` and docs/findings.md are made from this."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from typing import Literal, Protocol

from wheelproof.model.findings import Finding, Fix, Place, Severity, relock

Area = Literal["lock", "wheel", "release", "settings"]


class NamedAt(Protocol):
    """A pin or a requirement: something that names a package at a place."""

    @property
    def name(self) -> str: ...
    @property
    def place(self) -> Place | None: ...


def _as_fix(fix: Fix | str) -> Fix:
    return Fix(fix) if isinstance(fix, str) else fix


class Rule(Enum):
    """A member's name, in lower case and with dashes, is its code. Codes are stable."""

    def __init__(self, area: Area, severity: Severity, cause: str, fix: Fix | str) -> None:
        self.area = area
        self.severity = severity
        self.cause = cause
        self._fix = fix

    @property
    def fix(self) -> Fix:
        return _as_fix(self._fix)

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")

    def at(
        self,
        where: NamedAt | Place | None,
        message: str,
        fix: Fix | str | None = None,
        *,
        package: str | None = None,
        module: str | None = None,
        severity: Severity | None = None,
        cause: Hashable = None,
    ) -> Finding:
        """Make a finding of this kind. A subject supplies both the place and the package."""
        if where is not None and not isinstance(where, Place):
            package = package or where.name
            where = where.place
        file, line = where or (None, None)
        fix = _as_fix(fix) if fix else self.fix.naming(package)
        return Finding(
            code=self.code,
            severity=severity or self.severity,
            message=message,
            hint=str(fix),
            package=package,
            module=module,
            file=file,
            line=line,
            fix=fix,
            cause=cause,
        )

    # fmt: off
    LOCK_INVALID = (
        "lock", "error",
        "The lock has text that pip would refuse or misread: merge markers, an md5 hash, bytes that it cannot "
        "decode, a comment that cuts hashes off, an editable or VCS requirement, or no pins where some are needed.",
        "correct the line, or regenerate the lock",
    )
    UNPINNED = (
        "lock", "error",
        "A requirement in the lock allows more than one version, so what is installed can change.",
        "pin it with == to one version",
    )
    DUPLICATE_PIN = (
        "lock", "error",
        "Two lines pin one package to different versions, and both apply to the same target.",
        "keep one version, or give the lines markers that exclude each other",
    )
    CREDENTIALS = (
        "lock", "error",
        "A password or token is written in the file. In an input it is a warning, and it stays out of the lock.",
        "revoke the secret, and supply the new one through a ${VARIABLE}, netrc or keyring",
    )
    HASH_MISSING = (
        "lock", "error",
        "A pin has no hash. pip refuses the whole file when any other pin has one. It is a warning in a uv.lock, "
        "which uv installs all the same.",
        relock("run {}, or regenerate the lock with hashes"),
    )
    HASH_UNKNOWN = (
        "lock", "error",
        "A locked hash belongs to no file of the pinned release. The version was edited by hand, a file was "
        "replaced or deleted on the index, or someone added a hash for a file of their own. pip and uv accept the "
        "lock as long as one other hash matches. It is a warning if the lock names the file, and no target needs it.",
        relock("find out where the hash came from; {} accepts what the index has now", "-P", "NAME"),
    )
    HASH_MISMATCH = (
        "lock", "error",
        "The bytes that were served differ from the hash that the lock or the index gives for them.",
        "do not install it: check the mirror or proxy, then tell the index's operator",
    )
    NOT_FOUND = (
        "lock", "error",
        "No configured index has the pinned project or release. It is a warning when `lock` has replaced the pin.",
        relock("check the index settings, or run {} to replace the pin"),
    )
    YANKED = (
        "lock", "error",
        "The file that a target would install was withdrawn by its publisher. pip still installs it. It is a "
        "warning when `lock` has replaced the pin.",
        relock("run {} to replace the pin; if an input demands this version, change the input"),
    )
    PYTHON_EXCLUDED = (
        "lock", "error",
        "The pinned release's Requires-Python does not allow a target. Upper bounds count, as they do for pip.",
        relock("lock for this Python: {}", "--python", "VERSION"),
    )
    NO_INSTALLABLE_FILE = (
        "lock", "error",
        "None of the locked files installs on a target: no tag fits, --only-binary or --no-binary rules it out, or "
        "its metadata is invalid.",
        relock("lock for this target: {}", "--python", "VERSION", "--platform", "PLATFORM"),
    )
    DEPENDENCY_MISSING = (
        "lock", "error",
        "A pinned package needs another that is not pinned for a target. Usually the lock was made on another "
        "platform or Python, or pip-compile left setuptools out as unsafe.",
        relock("run {} for every target that installs the lock"),
    )
    DEPENDENCY_CONFLICT = (
        "lock", "error",
        "A pin is outside the range that another pinned package, or a constraint, allows.",
        relock("run {}; do not edit pins by hand"),
    )
    STALE = (
        "lock", "error",
        "The lock is missing, or disagrees with its inputs or with the wheel's dependencies.",
        relock("run {} and commit the result"),
    )
    UNRESOLVABLE = (
        "lock", "error",
        "No set of versions satisfies the inputs on a target.",
        "loosen one of the requirements that are named, or give it a marker",
    )
    VULNERABLE = (
        "lock", "error",
        "With --audit: the index lists a known vulnerability for the pinned release.",
        relock("upgrade it: {}", "-P", "NAME"),
    )
    TOO_NEW = (
        "lock", "error",
        "A locked file was uploaded after the --exclude-newer cut-off, or more recently than --min-age allows.",
        "wait, or lock with --exclude-newer",
    )
    COMMIT_MISSING = (
        "lock", "error",
        "A repository no longer has the commit that is pinned, as after a force push, or lacks the branch or tag "
        "that an input names.",
        relock("run {} to pin what the repository has now", "-P", "NAME"),
    )
    INSECURE_INDEX = (
        "lock", "error",
        "An index or --find-links page is reached over plain http, and its host is not trusted. pip ignores such a "
        "source, so the lock would not install from it.",
        "use https, or add --trusted-host HOST",
    )
    HASH_INCOMPLETE = (
        "lock", "warning",
        "The release has a file that suits a target better than any locked one. It was probably uploaded later.",
        relock("run {}", "--refresh-hashes"),
    )
    SDIST_ONLY = (
        "lock", "warning",
        "A target would build the package from source, which runs its code and fetches unpinned build tools.",
        "pin a release that has a wheel for the target, or accept the build with --no-binary NAME",
    )
    UNUSED_PIN = (
        "lock", "warning",
        "Neither the inputs nor any package that they bring in asks for this pin.",
        relock("run {} to drop it, or add it to an input"),
    )
    UNKNOWN_EXTRA = (
        "lock", "warning",
        "A requirement names an extra that the pinned release does not have. Installers only warn, and install "
        "nothing for it.",
        "correct the name of the extra, or require a release that has it",
    )
    ORPHANED_LOCK = (
        "lock", "warning",
        "A lock that wheelproof wrote is still there, though its input is gone. Nothing updates it any more.",
        "delete the lock, or restore its input",
    )
    MULTIPLE_INDEXES = (
        "lock", "warning",
        "Two indexes offer different files under one name, and pip gives neither priority. It is an error for a new "
        "pin if they share no file, or if the index that the old pin came from no longer has it. An index that only "
        "mirrors part of another is not reported.",
        'say in [tool.wheelproof] where it comes from: `sources = { NAME = "URL" }`',
    )
    INDEX_OVERRIDE = (
        "lock", "warning",
        "The lock names an index that is not among the configured ones, and pip will follow the lock.",
        "remove the line, or configure that index if it is the right one",
    )
    PROJECT_STATUS = (
        "lock", "warning",
        "The index marks the project as archived or deprecated (PEP 792). Quarantined is an error.",
        "plan a replacement for the package",
    )
    UNVERIFIED = (
        "lock", "warning",
        "A package's dependencies cannot be read without building it, so they were not checked. "
        "With --audit: no index lists vulnerabilities for it.",
        "pin a release that has a wheel or static metadata; `wheelproof test` builds and installs it",
    )
    BUILD_FAILED = (
        "wheel", "error",
        "The project's sdist, the wheel from that sdist, or a dependency's sdist failed to build.",
        "reproduce it with `python -m build`; files that the sdist leaves out are a common cause",
    )
    WHEEL_MALFORMED = (
        "wheel", "error",
        "The file is not a valid wheel: a broken zip, a wrong name, missing .dist-info files, a duplicate member, a "
        "path that escapes the install folder, or a size past the limits. It is not installed. A binary that is cut "
        "short, or whose headers cannot be read, is reported too.",
        "rebuild the wheel from a clean checkout",
    )
    RECORD_MISMATCH = (
        "wheel", "error",
        "RECORD and the archive disagree: a file is unlisted, absent, or differs from its hash or size.",
        "do not edit a built wheel in place; use `wheel unpack` and `wheel pack`, which rewrite RECORD",
    )
    METADATA_INVALID = (
        "wheel", "error",
        "METADATA or entry_points.txt cannot be parsed, or disagrees with the file's name.",
        "correct the project's metadata and rebuild",
    )
    TAG_MISMATCH = (
        "wheel", "error",
        "The native code in the wheel does not fit its tags: its architecture, C library, system version or use of the "
        "stable ABI. Windows launchers, and sets of binaries for several platforms, are fine in an `any` wheel.",
        "build the wheel with the tags of the platform and Python that its binaries need",
    )
    LIBRARY_MISSING = (
        "wheel", "error",
        "A binary needs a library that is not in the wheel where the loader looks, and that the platform does not "
        "guarantee. It is a warning if a dependency or a driver may bring it.",
        "bundle it with auditwheel, delocate or delvewheel, or link it statically",
    )
    WHEEL_EMPTY = (
        "wheel", "error",
        "The wheel has no code to install, or is an editable wheel. It is a warning where the wheel may be meant to "
        "hold only data.",
        "check the build backend's package discovery, such as a missing src/ setting",
    )
    STRAY_TOP_LEVEL = (
        "wheel", "error",
        "The wheel installs a folder such as tests or docs at the top of site-packages, where other wheels collide "
        "with it.",
        "exclude it from package discovery, or move it inside your package",
    )
    MODULE_SHADOWED = (
        "wheel", "error",
        "A module can never be imported, because a package of the same name or the standard library comes first. A "
        "script file that is named like the module it imports hides that module too.",
        "remove the leftover (delete build/ before building), or rename one of the two",
    )
    TOO_LARGE = (
        "wheel", "error",
        "The wheel file is larger than --max-size.",
        "leave out what users do not need, or raise max-size",
    )
    SYNTAX_ERROR = (
        "wheel", "error",
        "A module or script does not parse on the oldest Python that Requires-Python allows, or on the one under "
        "test.",
        "raise requires-python, or rewrite the line",
    )
    NOT_PORTABLE = (
        "wheel", "error",
        "The wheel uses something from the standard library that a target lacks, or has a file name that the target "
        "cannot create. On another platform, it is a warning unless the main package, a script or an API module is "
        "affected. It is also a warning on a newer Python that the wheel allows but does not claim.",
        "guard the line, or narrow requires-python or the platforms",
    )
    NAME_MISSING = (
        "wheel", "error",
        "A function uses a name or an argument that is not there, and no bound on a dependency mends it. It is an "
        "error if another Python's environment has it, and a warning if nothing that was tried does.",
        "correct the name, or guard the line",
    )
    MODULE_MISSING = (
        "wheel", "error",
        "The wheel imports one of its own modules, or a .pth file names a folder, which is not in it.",
        "include it in the build: check package discovery and that each folder has an __init__.py",
    )
    FILE_MISSING = (
        "wheel", "error",
        "The wheel lacks a file that its code opens, or that the source tree, the sdist, a sibling wheel or the "
        "previous release has. It is a warning if neither the code nor the metadata names the file.",
        "include it in the build as package data",
    )
    MODULE_REMOVED = (
        "wheel", "warning",
        "With --against: the earlier release had a public module, an entry point or an extra that this one lacks.",
        "restore it, or announce the removal",
    )
    INSTALL_FAILED = (
        "wheel", "error",
        "The installer refused the wheel or one of its locked dependencies.",
        "read the installer's message; -v shows all of it",
    )
    FILE_CONFLICT = (
        "wheel", "error",
        "The wheel and one of its dependencies install different files at the same path.",
        "leave the file out of the wheel, or move it inside your own package",
    )
    UNDECLARED_DEPENDENCY = (
        "wheel", "error",
        "A module imports a package that the wheel does not depend on. It is a warning if the module is private or "
        "the last release had the same import, unless the main package, a script or an API module needs it. So is a "
        "new import inside a function, and one that works only because another dependency brings the package in.",
        "add it to dependencies, or to an extra and guard the import",
    )
    IMPORT_FAILED = (
        "wheel", "error",
        "Importing a module, or running a start-up hook, raised, crashed, exited or hung.",
        "fix the line that is named; if the module cannot be imported here by design, add it to the skip setting",
    )
    IMPORT_ORDER = (
        "wheel", "error",
        "A module fails when it is the first to be imported, and works after its siblings. It is usually a cycle.",
        "break the cycle, or import what the module relies on",
    )
    IMPORT_SIDE_EFFECT = (
        "wheel", "warning",
        "A module tries to reach the network, or to change one of your files, while it is being imported. The "
        "attempt was refused.",
        "do it on first use instead",
    )
    ENTRY_POINT_BROKEN = (
        "wheel", "error",
        "A script or plugin entry point names a module or attribute that is not there, or a script is not callable. "
        "It is a warning for a script file whose #! line names a private interpreter.",
        "correct the entry point in the project's metadata",
    )
    COMMAND_FAILED = (
        "wheel", "error",
        "One of the configured commands did not exit with 0 in the clean environment.",
        "rerun with --keep and try the command there",
    )
    TEST_FAILED = (
        "wheel", "error",
        "One of your tests failed against the installed wheel, or pytest could not run them. It is a warning if "
        "the test passes when the suite is run again.",
        "rerun with --keep and debug the test there",
    )
    LOWER_BOUND = (
        "release", "error",
        "The wheel fails with an old release of a dependency that its requirement allows, and works with a newer "
        "one. It is a warning if the requirement states no lower bound.",
        "raise the lower bound to the first release that works",
    )
    UPPER_BOUND = (
        "release", "error",
        "A new release of a dependency, which the wheel allows, has dropped a name or an argument that the wheel "
        "uses, or makes its tests fail.",
        "change the code, or cap the requirement below that release",
    )
    SCRIPT_FAILED = (
        "release", "error",
        "A script, or `python -m`, crashes or lacks a module, a name or a packaged file when it is run with --help. "
        "It is a warning if it ends in a traceback that a setting or an argument may prevent.",
        "fix the line that is named; if the script must not be run, add it to the skip setting",
    )
    VERSION_MISMATCH = (
        "release", "warning",
        "A package's __version__ differs from the version in the wheel's metadata.",
        "take the version from one place, such as importlib.metadata.version",
    )
    SDIST_DIFFERS = (
        "release", "error",
        "The wheel that is built from the sdist has other files or dependencies than the wheel that is released "
        "beside it.",
        "include the missing files in the sdist, and build the wheel from the sdist",
    )
    WHEEL_MISSING = (
        "release", "error",
        "None of the wheels installs on a configured target. It is a warning if an sdist covers the target, or if "
        "only the previous release had a wheel for it.",
        "build a wheel for the target, or take the target out of the settings",
    )
    UPLOAD_REFUSED = (
        "release", "error",
        "The public index would refuse the file: for its metadata, classifiers, licence files, description, name, "
        "tags or zip layout.",
        "correct the project's metadata and rebuild; for a package that is never published, set publish = false",
    )
    UNUSED_OVERRIDE = (
        "settings", "warning",
        "An entry of the overrides setting is for a package that none of the locks needs.",
        "remove the entry",
    )
    UNUSED_IGNORE = (
        "settings", "warning",
        "An entry of the ignore setting matched nothing, in a run that checked all that it could apply to.",
        "remove the entry",
    )
    # fmt: on


RULES = {rule.code: rule for rule in Rule}
