"""Needed libraries that the loader does not find, and whether something else may supply them."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from wheelproof.analysis.native.image import Image
from wheelproof.analysis.native.loader import Links
from wheelproof.analysis.native.stable_abi import is_extension
from wheelproof.analysis.native.systems import usual_source
from wheelproof.analysis.native.tags import TaggedSystem
from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import is_test_path, site_path
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.text import some

_LARGEST_SOURCE = 2**22
_LOADS = re.compile(
    r"\b(CDLL|WinDLL|PyDLL|LoadLibrary\w*|load_library|dlopen|add_dll_directory|[AS]\w\wDllDirectory\w?"
    r"|(DY)?LD_LIBRARY_PATH)\b|environ\[.PATH.\]\s*\+?=(?!=)"
)
_UNDER_AN_EXTRA = re.compile(r";.*\bextra\s*==")
_SEARCH_FIX = "add its folder to the binary's run path, or load it first"


class Libraries:
    """Judges what is left once the loader has looked."""

    def __init__(self, archive: Archive, tagged: TaggedSystem, links: Links) -> None:
        self.archive = archive
        self.tagged = tagged
        self.links = links

    def findings(self) -> Iterator[tuple[str, Finding]]:
        """Each cause with one finding. It is a library, or what installs several, however many binaries need it."""
        users: dict[str, list[Image]] = {}
        for image, names in self.links.unfound.items():
            for name in names:
                users.setdefault(name, []).append(image)
        absent: dict[str, list[str]] = {}
        for name, images in sorted(users.items()):
            copy = self._bundled(name)
            if not copy:
                absent.setdefault(usual_source(name) or name, []).append(name)
            elif not self._is_preloaded(copy):
                for finding in self._misplaced(copy, images, self._opening(name, images)):
                    yield name, finding
        for cause, (name, *others) in absent.items():
            yield cause, self._absent(name, self._opening(name, users[name]), others)

    def _opening(self, name: str, users: list[Image]) -> str:
        members = some(sorted(image.member for image in users))
        return f"{name} is needed by {members} in {self.archive.path.name}"

    def _bundled(self, name: str) -> str | None:
        for image in self.links.loads:
            if image.own_name == name:
                return image.member
        wanted = posixpath.basename(name).lower()
        return next((member for member in self.archive.members if posixpath.basename(member).lower() == wanted), None)

    def _absent(self, name: str, opening: str, others: list[str]) -> Finding:
        message = f"{opening}, but it is not in the wheel, and {self.tagged.tag} does not guarantee it"
        source = usual_source(name) or self._dependency_for(name)
        if not source:
            return Rule.LIBRARY_MISSING.at(self.archive.package, message)
        message += f"; {source} may bring it"
        if others:
            message += f", with {some(others)}"
        return Rule.LIBRARY_MISSING.at(self.archive.package, message, severity="warning")

    def _dependency_for(self, name: str) -> str | None:
        """Any dependency may load a library first. One under an extra counts only if it is named like the library."""
        stem = _stem(name).lower()
        if stem.startswith("python"):
            return None
        for requirement in self.archive.package.requires:
            if not _UNDER_AN_EXTRA.search(requirement) or stem in requirement.partition(";")[0].lower():
                return "a dependency"
        return None

    def _misplaced(self, copy: str, users: list[Image], opening: str) -> Iterator[Finding]:
        message = f"{opening}, but the loader does not look for it at {copy}"
        is_linked_elsewhere = self._is_loaded_by_another(copy)
        are_plugins = not any(image.is_program or is_extension(self.archive, image) for image in users)
        if is_linked_elsewhere and are_plugins:
            return  # a plugin is opened by code that has the library loaded
        if is_linked_elsewhere or self._loading_code or not site_path(copy):
            message += "; it works only if something loads it first"
            yield Rule.LIBRARY_MISSING.at(self.archive.package, message, _SEARCH_FIX, severity="warning")
        else:
            yield Rule.LIBRARY_MISSING.at(self.archive.package, message, _SEARCH_FIX)

    def _is_loaded_by_another(self, copy: str) -> bool:
        roots = self.links.roots_that_load(copy)
        return any(root.member != copy or is_extension(self.archive, root) for root in roots)

    def _is_preloaded(self, copy: str) -> bool:
        """Whether code that loads libraries names this one, one that brings it in, or their folder."""
        words = set()
        for root in self.links.roots_that_load(copy):
            words.add(_stem(root.member))
            words.add(posixpath.basename(posixpath.dirname(root.member)))
        for word in filter(None, words):
            in_quotes_or_path = re.compile(rf"""["'/\\](lib)?{re.escape(word)}(?![A-Za-z])""")
            if any(map(in_quotes_or_path.search, self._loading_code.values())):
                return True
        widening = [path for path, text in self._loading_code.items() if "add_dll_directory" in text]
        return posixpath.dirname(copy) in map(posixpath.dirname, widening)

    @cached_property
    def _loading_code(self) -> dict[str, str]:
        """The modules that load libraries or widen the search for them, with their text."""
        members = [member for member, size in self.archive.members.items() if _is_searched(member, size)]
        found = {}
        for member, content in zip(members, self.archive.read_each(members), strict=True):
            text = content.decode("utf-8", "replace")
            if _LOADS.search(text):
                found[member] = text
        return found


def _is_searched(member: str, size: int) -> bool:
    return member.endswith((".py", ".pth")) and size <= _LARGEST_SOURCE and not is_test_path(member)


def _stem(path: str) -> str:
    """A library's name without its prefix, version and suffix."""
    name = posixpath.basename(path).partition(".")[0].removeprefix("lib")
    return name.rstrip("0123456789-_") or name
