"""Whether a wheel's code or metadata names a file that the wheel lacks."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from wheelproof.artifacts.grammar import parse
from wheelproof.artifacts.modules import Modules, is_within, module_of
from wheelproof.artifacts.nodes import string_literals

_FINDS_OWN_FILES = re.compile(rb"__file__|__path__|resources|resource_\w+\(|pkgutil|PackageLoader")
_TYPED = "Typing :: Typed"
_GLOB = re.compile(r"[\w*?.-]*\*[\w*?.-]*\.\w+")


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

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._by_module: dict[str, list[_Constant]] = {}

    def in_metadata(self, path: str) -> str | None:
        archive = self._modules.archive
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
        return posixpath.dirname(self._modules.all[module].path or "")

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        return self._modules.read_product()

    @cached_property
    def _shipped(self) -> list[str]:
        return self._modules.archive.installed

    @cached_property
    def _shipped_names(self) -> set[str]:
        return set(map(posixpath.basename, self._shipped))

    @cached_property
    def _patterns(self) -> list[_Constant]:
        locating = [module for module, text in self._texts.items() if _FINDS_OWN_FILES.search(text)]
        constants = [constant for module in locating for constant in self._constants_of(module)]
        return [constant for constant in constants if _GLOB.fullmatch(constant.name)]

    def _constants(self, word: str) -> Iterator[_Constant]:
        """The strings of each module that has this word. The other modules are not parsed."""
        wanted = word.encode(errors="replace")
        for module, text in self._texts.items():
            if wanted in text:
                yield from self._constants_of(module)

    def _constants_of(self, module: str) -> list[_Constant]:
        if module not in self._by_module:
            text = self._texts[module]
            is_near = bool(_FINDS_OWN_FILES.search(text))
            paths = filter(None, map(_parts, _strings(text)))
            self._by_module[module] = [_Constant(module, parts, is_near) for parts in paths]
        return self._by_module[module]


def _strings(source: bytes) -> list[str]:
    tree = parse(source, None).tree
    if tree is None:
        return []
    return [text for text in string_literals(tree) if "\n" not in text]


def _parts(text: str) -> tuple[str, ...]:
    """Split a path, leaving out the steps and placeholders that lead to its folder."""
    return tuple(part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..", "%s", "{}"))
