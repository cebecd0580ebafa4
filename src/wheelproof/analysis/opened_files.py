"""Files that a wheel's code opens beside itself: those that the wheel lacks, and those that Windows cannot decode."""

import itertools
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from wheelproof.analysis.following import Follower, Site
from wheelproof.analysis.guards import IN_FUNCTION, IN_TRY, SYSTEM_GUARDS, GuardKind, is_main_test
from wheelproof.analysis.import_names import could_provide, mentions_another_system
from wheelproof.analysis.module_names import lineage, module_of
from wheelproof.analysis.names import names_of
from wheelproof.analysis.source import (
    UNKNOWN,
    Attribute,
    Call,
    Defined,
    Function,
    Imported,
    Operation,
    Parameter,
    Value,
    dotted,
    last_name,
)
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.paths import PREFIX, SITE_PACKAGES, is_test_file, is_test_path, site_path, with_folders
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.targets import Target
from wheelproof.report.wording import joined

_JOINS = ("os.path.join", "pathlib.Path", "pathlib.PurePath")
_SAME_PATH = ("os.path.abspath", "os.path.realpath", "os.path.normpath", "os.fspath", "builtins.str")
_SAME_PATH_METHODS = ("resolve", "absolute", "as_posix")
_CONSTANTS = {"os.pardir": "..", "os.path.pardir": "..", "os.sep": "/", "os.path.sep": "/"}
_OPENERS = (
    "builtins.open",
    "io.open",
    "codecs.open",
    "gzip.open",
    "bz2.open",
    "lzma.open",
    "tarfile.open",
    "zipfile.ZipFile",
)
_LISTERS = ("os.listdir", "os.scandir")
_READING_METHODS = ("read_text", "read_bytes", "iterdir")
_RESOURCE_READERS = re.compile(
    r"pkgutil\.get_data|importlib\.resources\.(read|open)_(text|binary)|pkg_resources\.resource_(string|stream)"
)
_READ_MODE = re.compile(r"[rbtU+]+(:\w*)?")
_FILLS_A_FOLDER = ("extract", "extractall", "unpack_archive", "copy", "copy2", "copytree", "move")
_EXISTENCE_TESTS = ("exists", "lexists", "isfile", "isdir", "is_file", "is_dir", "access", "is_resource")
_LOOKS_FIRST = re.compile(rf"\b({'|'.join(_EXISTENCE_TESTS)}|frozen|_MEIPASS)\b")
_ABSENCE = ("FileNotFoundError", "OSError", "IOError", "EnvironmentError", "error")
_DECODING_ERRORS = ("UnicodeDecodeError", "UnicodeError", "ValueError")
_MOST_STEPS = 300  # in working out one path
_MOST_CHOICES = 4
_FIRST_WITH_UTF_8 = 15  # as the default encoding
_LARGEST_DECODED = 50 * 10**6

Arguments = Mapping[tuple[str, str], Value]  # by function and parameter


class Certainty(IntEnum):
    GUARDED = 0  # the code allows for the file's absence, or is not for an installed wheel on every system
    CONDITIONAL = 1
    SURE = 2


class PathUse(NamedTuple):
    """A call that is given a path in the environment. `site` is the line that names the file."""

    path: str
    site: Site
    call: Call
    certainty: Certainty = Certainty.SURE

    @property
    def runs_at_import(self) -> bool:
        return not self.site.use.where.function and not self.site.module.endswith(".__main__")


@dataclass
class MissingFiles:
    """The findings, by whether importing their module would show them."""

    at_import: list[Finding] = field(default_factory=list)
    later: list[Finding] = field(default_factory=list)


def located(text: str | None) -> str | None:
    """The normal form of a path, if it is inside the environment."""
    if not text:
        return None
    path = posixpath.normpath(text.replace("\\", "/"))
    if path.startswith(PREFIX):
        return path
    return None


def missing_files(wheel: Wheel, is_skipped: Callable[[str], object]) -> MissingFiles:
    """Report each absent file once, at the line that is surest to open it."""
    absent: dict[str, PathUse] = {}
    for opening in _file_uses(wheel).failing():
        if not is_skipped(opening.site.module):
            absent.setdefault(opening.path, opening)
    missing = MissingFiles()
    for opening in absent.values():
        (missing.at_import if opening.runs_at_import else missing.later).append(_finding(wheel, opening))
    return missing


def undecodable_files(
    wheel: Wheel, targets: Iterable[Target], is_skipped: Callable[[str], object]
) -> Iterator[Finding]:
    """Find the packaged files that are read with no encoding, and that the usual one on Windows refuses."""
    windows = [
        each for each in targets if each.platform.sys_platform == "win32" and each.python.minor < _FIRST_WITH_UTF_8
    ]
    uses = _file_uses(wheel)
    readers: dict[str, dict[Place, list[Target]]] = {}
    for path, (module, use), call, _ in uses.openings if windows else ():
        hit = [each for each in windows if not names_of(wheel).is_covered(module, use.where, _DECODING_ERRORS, each)]
        if hit and not is_skipped(module) and _has_default_encoding(_Paths(uses.follower), call):
            readers.setdefault(path.removeprefix(SITE_PACKAGES), {})[Place(wheel.path_of(module), use.line)] = hit
    for path, lines in readers.items():
        member = wheel.archive.member_at(path)
        try:
            if member and wheel.archive.members[member] <= _LARGEST_DECODED:
                wheel.archive.read(member).decode("cp1252")
        except UnicodeDecodeError as error:
            first, *others = lines
            module = module_of(first.file) or ""
            message = f"{module} reads {path} with no encoding, and Windows' cp1252 cannot decode byte {error.start}"
            fix = joined(", also at ", 'pass encoding="utf-8"', ", ".join(map(str, others)))
            yield Rule.NOT_PORTABLE.at(first, message, fix, package=wheel.name, module=module).on(*lines[first])


def _has_default_encoding(paths: "_Paths", call: Call) -> bool:
    if call.has_star or any(name in ("encoding", "errors", "") for name, _ in call.keywords):
        return False
    is_text = not any("b" in (paths.text(mode) or "b") for mode in modes_of(call))
    if _callee(call) in ("builtins.open", "io.open"):
        return is_text and len(call.arguments) <= 3
    if _callee(call) in _OPENERS or _RESOURCE_READERS.fullmatch(_callee(call)):
        return False
    name = last_name(call.function)
    return (name == "read_text" and not call.arguments) or (name == "open" and is_text and len(call.arguments) <= 2)


def _file_uses(wheel: Wheel) -> "FileUses":
    return wheel.once(FileUses, lambda: FileUses(wheel))


class FileUses:
    """What the wheel's code does with each path that can be worked out."""

    def __init__(self, wheel: Wheel) -> None:
        self.wheel = wheel
        self.follower = Follower(wheel)
        self.openings: list[PathUse] = []  # calls that fail unless the path is there, the surest first
        self._handled: list[PathUse] = []  # given to any other call, which may test or create them
        self._written: set[str] = set()  # the names of files that are written to a folder that is not known
        for module in self._locating_modules():
            for use in wheel.product[module].uses:
                if isinstance(use.value, Call):
                    self._add(Site(module, use), use.value)
        self.openings.sort(
            key=lambda each: (-each.certainty, not each.runs_at_import, each.site.module, each.site.use.line)
        )

    def _locating_modules(self) -> list[str]:
        """Those that look for their own files, and those that may take a path from one of them."""
        wheel = self.wheel
        finders = {name for name, source in wheel.product.items() if source.finds_own_files}
        importers = {importer for name in finders for importer, _ in wheel.importers.get(name, ())}
        return [name for name in wheel.product if name in importers or not finders.isdisjoint(lineage(name))]

    def _add(self, site: Site, call: Call) -> None:
        paths = _Paths(self.follower)
        if read := _read_operands(paths, call):
            self._add_opening(site, call, read)
            return
        if located(paths.text(call)):
            return  # it only works out another path
        operands = [*call.arguments, *(value for _, value in call.keywords)]
        if isinstance(call.function, Attribute):
            operands.append(call.function.owner)
        found = [*(text for operand in operands for text in paths.texts(operand)), paths.resource(call.arguments[:2])]
        self._handled += [PathUse(path, site, call) for path in map(located, found) if path]
        if _writes(paths, call):
            self._written.update(posixpath.basename(text) for operand in operands for text in _literals(operand))

    def _add_opening(self, site: Site, call: Call, read: Sequence[Value]) -> None:
        """A path that the function's parameters complete is worked out for each call of the function."""
        ways: list[tuple[Site, Arguments]] = [(site, {})]
        own = Defined(site.module, site.use.where.function)
        if (function := self.follower.function_of(own)) and not located(_Paths(self.follower).read(read)[0]):
            for caller in self.follower.mentions(own.name):
                given = caller.use.value
                if isinstance(given, Call) and self.follower.follow(given.function) == own:
                    ways.append((caller, _bound(own.name, function, given)))
        for way, arguments in ways:
            texts = _Paths(self.follower, arguments).read(read)
            certainty = min(
                _certainty(site), _certainty(way), Certainty.SURE if len(texts) == 1 else Certainty.CONDITIONAL
            )
            self.openings += [PathUse(path, way, call, certainty) for path in map(located, texts) if path]

    def failing(self) -> Iterator[PathUse]:
        for opening in self.openings:
            if not self._may_be_there(opening.path) and not self._is_provided_for(opening) and self.is_needed(opening):
                yield opening

    def is_needed(self, opening: PathUse) -> bool:
        """Whether it is in the product for this system, with no guard over it or over every call of its function."""
        module = opening.site.module
        path = self.wheel.path_of(module)
        is_for_another_wheel = not self.wheel.is_pure and mentions_another_system(module, sys_platform="")
        if opening.certainty is Certainty.GUARDED or is_test_path(path) or is_test_file(path) or is_for_another_wheel:
            return False
        function = opening.site.use.where.function
        return not self.follower.is_only_reached(module, function, lambda site: _certainty(site) is Certainty.GUARDED)

    @cached_property
    def _present(self) -> set[str]:
        """Every file and folder that the wheel puts in site-packages, and the folders above."""
        installed = filter(None, map(site_path, self.wheel.archive.members))
        return with_folders(SITE_PACKAGES + path for path in installed)

    def _may_be_there(self, path: str) -> bool:
        if path in self._present or "/__pycache__" in path or ".dist-info/" in path:
            return True
        if not path.startswith(SITE_PACKAGES):
            # Where the wheel's other files go, as seen from site-packages, depends on the system.
            elsewhere = [member for member in self.wheel.archive.members if site_path(member) is None]
            return any(posixpath.basename(path) in member.split("/") for member in elsewhere)
        folder = posixpath.dirname(path.removeprefix(SITE_PACKAGES)).replace("/", ".")
        if not folder or self.wheel.owns(folder):
            return False
        top = folder.partition(".")[0]
        dependencies = self.wheel.package.dependency_names
        return any(top in self.wheel.modules or could_provide(name, top) for name in dependencies)

    def _is_provided_for(self, opening: PathUse) -> bool:
        """Whether the code may test for the path, or create it."""
        if posixpath.basename(opening.path) in self._written:
            return True
        scope = opening.site.module, opening.site.use.where.function
        for path, (module, use), _, _ in self._handled:
            if path == opening.path or (use.name in _EXISTENCE_TESTS and (module, use.where.function) == scope):
                return True
            may_make = path not in self._present and use.name in ("mkdir", "makedirs", *_EXISTENCE_TESTS)
            if opening.path.startswith(f"{path}/") and (use.name in _FILLS_A_FOLDER or may_make):
                return True
        return False


def _certainty(site: Site) -> Certainty:
    where = site.use.where
    certainty = Certainty.GUARDED if where.catches(*_ABSENCE) else Certainty.SURE
    for guard in where.guards:
        condition = guard.condition or ""
        if guard == IN_FUNCTION or (is_main_test(guard) and site.module.endswith(".__main__")):
            continue
        if guard.kinds & {GuardKind.TYPING, *SYSTEM_GUARDS} or _LOOKS_FIRST.search(condition):
            return Certainty.GUARDED
        if not guard.is_exit and guard != IN_TRY:
            certainty = min(certainty, Certainty.CONDITIONAL)
    return certainty


def _bound(name: str, function: Function, call: Call) -> Arguments:
    given = [*zip(function.positional, () if call.has_star else call.arguments, strict=False), *call.keywords]
    return {(name, parameter): value for parameter, value in given}


def _callee(call: Call) -> str:
    return dotted(call.function).replace("importlib_resources", "importlib.resources")


def _read_operands(paths: "_Paths", call: Call) -> Sequence[Value]:
    """What names the file that a call reads: a path, or a package and a name. Nothing if it reads none."""
    if _RESOURCE_READERS.fullmatch(_callee(call)):
        return call.arguments[:2] if len(call.arguments) > 1 else ()
    if _writes(paths, call):
        return ()
    if _callee(call) in (*_OPENERS, *_LISTERS):
        return call.arguments[:1]
    if isinstance(call.function, Attribute) and call.function.name in ("open", *_READING_METHODS):
        return [call.function.owner]
    return ()


def modes_of(call: Call) -> list[Value]:
    """What may give the mode of a call that opens a file."""
    positional = call.arguments[1:2] if _callee(call) in _OPENERS else call.arguments[:1]
    return [*positional, *(value for name, value in call.keywords if name in ("mode", ""))]


def _writes(paths: "_Paths", call: Call) -> bool:
    """Whether the call may create a file. A mode that is not known may."""
    if _callee(call) not in _OPENERS and last_name(call.function) != "open":
        return last_name(call.function) in ("write_text", "write_bytes", "touch")
    return not all(_READ_MODE.fullmatch(paths.text(mode) or "") for mode in modes_of(call))


def _literals(value: Value) -> list[str]:
    """The strings that a path is put together from."""
    parts = (*getattr(value, "operands", ()), *getattr(value, "arguments", ()), value)
    return [part for part in parts if isinstance(part, str)]


@dataclass
class _Paths:
    """Works out the strings or the paths that a value may be. None stands for one that is not known."""

    follower: Follower
    arguments: Arguments = field(default_factory=dict)
    steps: int = 0

    def read(self, operands: Sequence[Value]) -> list[str | None]:
        return self.texts(operands[0]) if len(operands) == 1 else [self.resource(operands)]

    def text(self, value: Value) -> str | None:
        texts = self.texts(value)
        return texts[0] if len(texts) == 1 else None

    def texts(self, value: Value) -> list[str | None]:
        self.steps += 1
        match value:
            case _ if self.steps > _MOST_STEPS:
                return [None]
            case str():
                return [value]
            case Parameter(function, name):
                return self.texts(self.arguments.get((function, name), UNKNOWN))
            case Operation("or", operands):
                return list(dict.fromkeys(text for operand in operands for text in self.texts(operand)))[:_MOST_CHOICES]
            case Operation("/" | "+" as operator, operands):
                return self._combined(posixpath.join if operator == "/" else lambda *parts: "".join(parts), operands)
            case Operation("[]", (Attribute(start, "parents"), int(index))):
                return self._combined(lambda path: _above(path, index + 1), [start])
            case Attribute(start, "parent"):
                return self._combined(_above, [start])
            case Imported() | Attribute():
                return self._named(value)
            case Call():
                return self._returned(value)
        return [None]

    def _combined(self, combine: Callable[..., str], operands: Sequence[Value]) -> list[str | None]:
        choices = itertools.islice(itertools.product(*map(self.texts, operands)), _MOST_CHOICES)
        return [None if None in parts else combine(*parts) for parts in choices]

    def _named(self, value: Imported | Attribute) -> list[str | None]:
        if dotted(value) in _CONSTANTS:
            return [_CONSTANTS[dotted(value)]]
        followed = self.follower.constant(value)
        return [None] if followed is None else self.texts(followed)

    def _returned(self, call: Call) -> list[str | None]:
        name = _callee(call)
        own = self.follower.follow(call.function)
        if isinstance(own, Defined) and (function := self.follower.function_of(own)) and function.returns is not None:
            self.arguments = {**_bound(own.name, function, call), **self.arguments}
            return self.texts(function.returns)
        if call.keywords or call.has_star:
            return [None]
        if call.arguments and (name in _JOINS or name in _SAME_PATH):
            return self._combined(posixpath.join, call.arguments)
        if call.arguments and name == "os.path.dirname":
            return self._combined(posixpath.dirname, call.arguments[:1])
        if call.arguments and name == "importlib.resources.files":
            return [self._folder_of(call.arguments[0])]
        return self._method_result(call.function, call.arguments) if isinstance(call.function, Attribute) else [None]

    def _method_result(self, method: Attribute, arguments: Sequence[Value]) -> list[str | None]:
        operands = [method.owner, *arguments]
        if method.name in _SAME_PATH_METHODS or method.name == "joinpath":
            return self._combined(posixpath.join, operands)
        if method.name == "with_name" and len(arguments) == 1:
            return self._combined(lambda path, name: posixpath.join(posixpath.dirname(path), name), operands)
        if method.name == "with_suffix" and len(arguments) == 1:
            return self._combined(lambda path, suffix: posixpath.splitext(path)[0] + suffix, operands)
        return [None]

    def _folder_of(self, anchor: Value) -> str | None:
        """The folder with the resources of one of the wheel's own modules, which is given itself or by name."""
        wheel = self.follower.wheel
        name = self.text(anchor) or dotted(anchor)
        if name not in wheel.modules or not wheel.owns(name):
            return None
        return SITE_PACKAGES + wheel.modules[name].package.replace(".", "/")

    def resource(self, operands: Sequence[Value]) -> str | None:
        """The path that a package and a name stand for."""
        folder = self._folder_of(operands[0]) if len(operands) == 2 else None
        name = folder and self.text(operands[1])
        return f"{folder}/{name}" if name else None


def _above(path: str, levels: int = 1) -> str:
    return "/".join(posixpath.normpath(path).split("/")[:-levels])


def _finding(wheel: Wheel, opening: PathUse) -> Finding:
    module = opening.site.module
    path = posixpath.relpath(opening.path, SITE_PACKAGES)
    message = f"{module} opens {path}, which is not in the wheel"
    fix = None
    if path.partition("/")[0] not in wheel.modules:
        message = f"{module} opens {path}, which is outside its package and not in the wheel"
        fix = "move the file into the package, and include it in the build as package data"
    is_proved = opening.certainty is Certainty.SURE and not wheel.archive.is_split
    return Rule.FILE_MISSING.at(
        Place(wheel.path_of(module), opening.site.use.line),
        message,
        fix,
        package=wheel.name,
        module=module,
        severity="error" if is_proved else "warning",
        cause=wheel.absence(path),
    )
