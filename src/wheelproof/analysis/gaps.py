"""The files of a wheel's packages that something else has and the wheel lacks, and whether it needs them."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from wheelproof.analysis.import_names import mentions_another_system
from wheelproof.analysis.module_names import is_private, is_within, module_of
from wheelproof.analysis.references import Reference, ReferenceKind
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.paths import is_test_file, is_test_path
from wheelproof.model.findings import Severity

_BUILD_SOURCE = re.compile(
    r"(?i).*\.(pyx|pxd|pxi|pyf|c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|m|mm|s|asm|f|f77|f90|f95|rs|go|zig|i|cmake|mk|am|ac"
    r"|m4|in|tp|src|bzl|bazel|gyp|vcxproj|sln|def)"
    r"|(gnu)?makefile.*|cmakelists\.txt|meson\.(build|options)|cargo\.(toml|lock)|go\.(mod|sum)|sconscript|build"
)
# These too are usually inputs to a build or notes for developers, but some programs read them.
_SELDOM_READ = re.compile(
    r"(?i).*\.(md|rst|adoc|ipynb|po|pot|proto|fbs|g4|ui|qrc|scss|sass|less|ts|tsx|jsx|vue|map|cu|cuh|patch|diff|sh)"
    r"|dockerfile.*|.*requirements.*\.txt|vendor\.txt"
)
_HOUSEKEEPING = re.compile(
    r"(readme|licen[cs]e|copying|notice|authors|changes|changelog|todo|contributing|owners|codeowners)"
    r"([-_.].*)?|(setup|noxfile)\.py|(pyproject|ruff)\.toml|setup\.cfg|(tox|mypy|pytest)\.ini"
    r"|(package(-lock)?|tsconfig.*)\.json|yarn\.lock|thumbs\.db|.*(\.(pyc|pyo|orig|rej|bak|swp|tmp)|~)"
)
_BINARY = re.compile(r"(?i).*\.(so(\.\d+)*|pyd|dll|dylib|exe|a|lib|o|obj|pdb|exp)|.*\.(dsym|framework)/.*")
_FOR_ONE_SYSTEM = re.compile(r"(?i).*(\.(bat|cmd|ps1|sh|pc)|/bin/[^/.]+)")
_POSIX_WORD = re.compile(r"(?<![a-z])(posix|unix)(?![a-z])")
_UNSHIPPED_FOLDER = re.compile(
    r"/(\.[^/]+|__pycache__|node_modules|(unit|integration|e2e)_?tests?|\w+_tests|__tests__)/"
)
_DOCS_FOLDER = re.compile(r"/docs?/")
_TEMPLATE_SUFFIXES = (".tpl", ".tmpl", ".template", ".j2", ".jinja", ".jinja2", ".mako")
_TYPED = "Typing :: Typed"
_GLOB = re.compile(r"[\w*?.-]*\*[\w*?.-]*\.\w+")


@dataclass(frozen=True)
class Gap:
    """One file, or one whole folder, that was left out."""

    path: str  # a folder's has a final slash
    files: tuple[str, ...]
    reference: Reference
    evidence: str | None  # that the wheel needs it
    severity: Severity


def find_gaps(wheel: Wheel, references: Sequence[Reference]) -> list[Gap]:
    """Compare the wheel with each reference. A gap that several of them show is put down to the first."""
    comparison = _Comparison(wheel, references)
    gaps: dict[str, Gap] = {}
    for reference in references:
        for gap in comparison.gaps(reference):
            if gap.path not in gaps or (gap.evidence and not gaps[gap.path].evidence):
                gaps[gap.path] = gap
    return list(gaps.values())


class _Comparison:
    def __init__(self, wheel: Wheel, references: Sequence[Reference]) -> None:
        self._wheel = wheel
        self._compared = {reference.kind for reference in references}
        self._mentions = Mentions(wheel)
        self._shipped = set(wheel.archive.installed)
        self._folders = {str(folder) for path in self._shipped for folder in PurePosixPath(path).parents}
        self._packaging_rules = set(map(_packaging_rule, self._shipped))
        self._is_split = wheel.archive.is_split

    def gaps(self, reference: Reference) -> Iterator[Gap]:
        is_earlier = reference.kind is ReferenceKind.EARLIER
        lost = reference.lost_package
        tree_decides = is_earlier and ReferenceKind.TREE in self._compared
        if lost and not self._is_split and not tree_decides:
            yield Gap(lost, (lost,), reference, "it is the project's whole package", "error")
        for path, absent in self._absent(reference).items():
            files = tuple(file for file in absent if not need_not_ship(file, self._wheel))
            if not files:
                continue
            if _is_build_folder(path, absent) and not _first_mention(self._mentions.by_name, files):
                continue
            evidence = self._evidence(path, files, is_earlier=is_earlier)
            if evidence and not self._is_split:
                yield Gap(path, files, reference, evidence, "error")
            elif self._deserves_warning(files, is_earlier=is_earlier):
                yield Gap(path, files, reference, evidence, "warning")

    def _absent(self, reference: Reference) -> dict[str, list[str]]:
        """The files that the wheel lacks, each under its outermost folder that the wheel lacks, or else itself."""
        groups: dict[str, list[str]] = {}
        for path in sorted(reference.paths - self._shipped):
            lacking = [folder for folder in PurePosixPath(path).parents if str(folder) not in self._folders]
            outermost = f"{lacking[-1]}/" if lacking else path
            groups.setdefault(outermost, []).append(path)
        return groups

    def _evidence(self, path: str, files: Sequence[str], *, is_earlier: bool) -> str | None:
        """What shows that the wheel needs one of these files, as a clause for a message."""
        mentions = self._mentions
        data = [file for file in files if not module_of(file)]
        # Code goes on naming a module that was removed on purpose, to say where it went.
        named = data if is_earlier else files
        evidence = _first_mention(mentions.in_metadata, files) or _first_mention(mentions.by_name, named)
        if evidence:
            return evidence
        if any(posixpath.basename(file) == "__init__.py" for file in files):
            return None
        if is_earlier:
            data = [file for file in data if _packaging_rule(file) not in self._packaging_rules]
        if evidence := _first_mention(mentions.by_pattern, data):
            return evidence
        if path.endswith("/") and not all(map(is_seldom_read, data)):
            return mentions.by_folder(path.removesuffix("/"))
        return None

    def _deserves_warning(self, files: Sequence[str], *, is_earlier: bool) -> bool:
        files = [file for file in files if not is_seldom_read(file)]
        if not is_earlier:
            return bool(files)
        return any(map(self._may_be_lost_by_mistake, files))

    def _may_be_lost_by_mistake(self, path: str) -> bool:
        """Judge a file of the release before. If the sources still have it, they show the gap themselves."""
        if ReferenceKind.TREE in self._compared:
            return False
        if posixpath.basename(path) == "py.typed":
            return True  # the mistake that drops it from a wheel drops it from the sdist too
        if ReferenceKind.SDIST in self._compared:
            return False
        if module := module_of(path):
            return not is_private(module)
        return _packaging_rule(path) not in self._packaging_rules


def _first_mention(search: Callable[[str], str | None], files: Sequence[str]) -> str | None:
    for file in files:
        if mention := search(file):
            return mention
    return None


def _packaging_rule(path: str) -> tuple[str, str]:
    """Files of one folder and suffix are packaged by one rule, so if one ships then the others were not forgotten."""
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _is_build_folder(path: str, files: Sequence[str]) -> bool:
    """Whether a folder holds the sources of native code, with whatever else such a project has."""
    return path.endswith("/") and f"{path}__init__.py" not in files and any(map(is_build_source, files))


def need_not_ship(path: str, wheel: Wheel) -> bool:
    """Whether a file that the wheel lacks is no loss, whatever its code says."""
    name = posixpath.basename(path)
    if is_test_path(path) or is_test_file(path) or _UNSHIPPED_FOLDER.search(path):
        return True
    if name.startswith(".") or is_build_source(path) or _BINARY.fullmatch(path) or _is_housekeeping(name):
        return True
    if _is_replaced(path, wheel):
        return True
    return not wheel.is_pure and _is_for_one_system(path)


def is_build_source(path: str) -> bool:
    return bool(_BUILD_SOURCE.fullmatch(posixpath.basename(path)))


def is_seldom_read(path: str) -> bool:
    """Whether the file matters only if the code names it."""
    return bool(_SELDOM_READ.fullmatch(posixpath.basename(path)) or _DOCS_FOLDER.search(path))


def _is_housekeeping(name: str) -> bool:
    if name.endswith(".py") and name not in ("setup.py", "noxfile.py"):
        return False  # such as license.py
    return bool(_HOUSEKEEPING.fullmatch(name.lower()))


def _is_replaced(path: str, wheel: Wheel) -> bool:
    """Whether the wheel has what was compiled or generated from the file."""
    stem, suffix = posixpath.splitext(path)
    if suffix not in _TEMPLATE_SUFFIXES:
        return _has_module(path, wheel)
    return _has_module(stem, wheel) or is_build_source(stem) or bool(wheel.archive.member_at(stem))


def _has_module(path: str, wheel: Wheel) -> bool:
    module = wheel.modules.get(module_of(path) or "")
    return bool(module and module.path)


def _is_for_one_system(path: str) -> bool:
    if _FOR_ONE_SYSTEM.fullmatch(path) or _POSIX_WORD.search(path):
        return True
    dotted = path.replace("/", ".").replace("-", ".")
    return mentions_another_system(dotted, sys_platform="")


@dataclass(frozen=True)
class _Constant:
    """A string in the code, as a path."""

    module: str
    parts: tuple[str, ...]
    is_near_own_files: bool  # its module looks for files in a package

    @property
    def name(self) -> str:
        return self.parts[-1]


class Mentions:
    """Each method that looks for a mention returns it as a clause for a message, or None."""

    def __init__(self, wheel: Wheel) -> None:
        self._wheel = wheel
        self._by_module: dict[str, list[_Constant]] = {}

    def in_metadata(self, path: str) -> str | None:
        archive = self._wheel.archive
        if posixpath.basename(path) == "py.typed" and "py.typed" not in self._shipped_names:
            return f"the classifier `{_TYPED}` promises it" if _TYPED in archive.classifiers else None
        module = module_of(path)
        for point in archive.entry_points:
            if module and is_within(point.module, module):
                return f"the entry point {point.name} needs it"
        return None

    def by_name(self, path: str) -> str | None:
        """A string that is the module's full name, or the end of the file's path."""
        if module := module_of(path):
            return self._by_module_name(module)
        name = posixpath.basename(path)
        for constant in self._constants(name):
            if constant.name == name and self._could_mean(constant, path):
                return f"{constant.module} names {name}"
        return None

    def _by_module_name(self, module: str) -> str | None:
        for constant in self._constants(module):
            if constant.parts == (module,):
                return f"{constant.module} names {module}"
        return None

    def by_pattern(self, path: str) -> str | None:
        """A glob pattern that matches the file, in a module that is beside it or that names its folder."""
        folder, name = posixpath.split(path)
        for constant in self._patterns:
            if fnmatchcase(name, constant.name) and self._looks_in(constant.module, folder):
                return f"{constant.module} looks for {constant.name}"
        return None

    def by_folder(self, folder: str) -> str | None:
        name = posixpath.basename(folder)
        for constant in self._constants(name):
            if constant.is_near_own_files and name in constant.parts and self._is_close(constant.module, folder):
                return f"{constant.module} names the folder {name}"
        return None

    def _could_mean(self, constant: _Constant, path: str) -> bool:
        tail = "/" + "/".join(constant.parts)
        if not f"/{path}".endswith(tail):
            return False
        if any(f"/{shipped}".endswith(tail) for shipped in self._shipped):
            return False
        return constant.is_near_own_files or "." in constant.name

    def _looks_in(self, module: str, folder: str) -> bool:
        if self._folder_of(module) == folder:
            return True
        return any(posixpath.basename(folder) in constant.parts for constant in self._constants_of(module))

    def _is_close(self, module: str, folder: str) -> bool:
        """Whether the module is beside the folder or below its parent, or else names that parent too."""
        parent = posixpath.dirname(folder)
        return f"{self._folder_of(module)}/".startswith(f"{parent}/") or self._looks_in(module, parent)

    def _folder_of(self, module: str) -> str:
        return posixpath.dirname(self._wheel.modules[module].path or "")

    @cached_property
    def _shipped(self) -> list[str]:
        return self._wheel.archive.installed

    @cached_property
    def _shipped_names(self) -> set[str]:
        return set(map(posixpath.basename, self._shipped))

    @cached_property
    def _patterns(self) -> list[_Constant]:
        locating = [module for module, source in self._wheel.product.items() if source.finds_own_files]
        return [
            constant for module in locating for constant in self._constants_of(module) if _GLOB.fullmatch(constant.name)
        ]

    def _constants(self, word: str) -> Iterator[_Constant]:
        """The strings of each module that has this word in one."""
        for module, source in self._wheel.product.items():
            if any(word in text for text in source.strings):
                yield from self._constants_of(module)

    def _constants_of(self, module: str) -> list[_Constant]:
        if module not in self._by_module:
            source = self._wheel.source(module)
            paths = filter(None, map(_parts, sorted(source.strings)))
            self._by_module[module] = [_Constant(module, parts, source.finds_own_files) for parts in paths]
        return self._by_module[module]


def _parts(text: str) -> tuple[str, ...]:
    """Split a path, leaving out the steps and placeholders that lead to its folder."""
    return tuple(part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..", "%s", "{}"))
