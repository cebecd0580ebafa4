"""Looking for needed libraries as each system's loader does, in the folders that the wheel installs to."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from wheelproof.analysis.native.image import Image
from wheelproof.analysis.native.systems import MACOS_FOLDERS, is_guaranteed
from wheelproof.analysis.native.tags import TaggedSystem
from wheelproof.dist.archive import Archive
from wheelproof.dist.paths import PREFIX, SITE_PACKAGES, site_path

_SCHEMES = {"scripts": f"{PREFIX}bin/", "data": PREFIX}
_ORIGIN = re.compile(r"^(\$ORIGIN|\$\{ORIGIN\}|@loader_path)")
_VERSIONED_FOLDER = re.compile(rf"(?<=^{PREFIX})lib(64)?/python3\.\d+t?(?=/)")
_RPATH = "@rpath/"
_IN_MACOS = re.compile(r"@rpath/lib(swift\w+|c\+\+(abi)?|z|System|objc)\.[\w.]*dylib")


def installed_at(member: str) -> str:
    """Where a member goes, in the environment at PREFIX."""
    if path := site_path(member):
        return SITE_PACKAGES + path
    _, scheme, path = member.split("/", 2)
    return _SCHEMES.get(scheme, f"{PREFIX}include/") + path


@dataclass
class Links:
    """The outcome of loading each binary by itself."""

    loads: dict[Image, set[Image]] = field(default_factory=dict)  # all that each brings in, with itself
    unfound: dict[Image, list[str]] = field(default_factory=dict)

    def is_only_a_dependency(self, image: Image) -> bool:
        """Whether another binary brings this one in, and not the reverse."""
        return any(image in loaded and other not in self.loads[image] for other, loaded in self.loads.items())

    def roots_that_load(self, member: str) -> list[Image]:
        """The binaries that bring a file in, with the file itself."""
        return [root for root, loaded in self.loads.items() if any(image.member == member for image in loaded)]


class Loader:
    """Stands in for the dynamic loader of the system that a tag promises."""

    def __init__(self, archive: Archive, tagged: TaggedSystem, images: list[Image]) -> None:
        self.tagged = tagged
        self.images = {image.member: image for image in images}
        self.members = {self._key(installed_at(member)): member for member in archive.members}

    def link(self) -> Links:
        """A library is judged as part of what loads it, and by itself only if nothing does."""
        links = Links()
        failures = {}
        for image in self.images.values():
            links.loads[image], failures[image] = self._load(image)
        for root, unfound in failures.items():
            if links.is_only_a_dependency(root):
                continue
            for image, name in unfound:
                names = links.unfound.setdefault(image, [])
                if name not in names:
                    names.append(name)
        return links

    def _load(self, root: Image) -> tuple[set[Image], list[tuple[Image, str]]]:
        """Load breadth first. A name that is loaded already is not looked for again."""
        loaded = {root}
        names = {root.own_name}
        unfound = []
        queue: list[tuple[Image, list[str]]] = [(root, [])]
        for image, inherited in queue:
            inheritable = self._inheritable_folders(image, root) + inherited
            folders = self._expanded(image.runpath, image, root) or inheritable
            if self.tagged.libc == "musl":
                folders = inheritable
            for name in image.needed:
                member = self._find(name, folders, image, root)
                if not member:
                    if not self._is_in_system(name, folders):
                        unfound.append((image, name))
                    continue
                names.add(name)
                library = self.images.get(member)
                if library and library not in loaded:
                    loaded.add(library)
                    names.add(library.own_name)
                    queue.append((library, inheritable))
        return loaded, [(image, name) for image, name in unfound if name not in names]

    def _inheritable_folders(self, image: Image, root: Image) -> list[str]:
        """The folders that are also searched for the libraries that an image brings in."""
        if self.tagged.system.name == "Windows":
            return [_folder(image)]
        if self.tagged.libc == "musl":
            return self._expanded(image.rpath + image.runpath, image, root)
        return self._expanded(image.rpath, image, root)

    def _expanded(self, paths: Iterable[str], image: Image, root: Image) -> list[str]:
        program = _folder(root) if root.is_program else _SCHEMES["scripts"]
        paths = (path.replace("@executable_path", program) for path in paths)
        return [_ORIGIN.sub(lambda _: _folder(image), path) for path in paths]

    def _find(self, name: str, folders: list[str], image: Image, root: Image) -> str | None:
        if name.startswith(_RPATH) or ("/" not in name and self.tagged.system.name != "macOS"):
            candidates = [f"{folder}/{name.removeprefix(_RPATH)}" for folder in folders]
        else:
            candidates = self._expanded([name], image, root)
        for path in candidates:
            if member := self.members.get(self._key(path)):
                return member
        return None

    def _is_in_system(self, name: str, folders: list[str]) -> bool:
        if _IN_MACOS.fullmatch(name):
            return any(f"{folder}/".startswith(MACOS_FOLDERS) for folder in folders)
        return is_guaranteed(name, self.tagged)

    def _key(self, path: str) -> str:
        path = _VERSIONED_FOLDER.sub("lib/python", posixpath.normpath(path))
        if self.tagged.system.name == "Linux":
            return path
        return path.lower()


def _folder(image: Image) -> str:
    return posixpath.dirname(installed_at(image.member))
