"""What a wheel's tags promise, and whether its binaries are for those machines and Pythons."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.tags import Tag

from wheelproof.analysis.native.image import Image
from wheelproof.dist.binaries import Binary, System
from wheelproof.model.targets import expand_tags
from wheelproof.model.text import some

_TAG_MACHINES = {
    "x86_64": ["x86_64"],
    "amd64": ["x86_64"],
    "aarch64": ["arm64"],
    "arm64": ["arm64"],
    "i686": ["x86"],
    "win32": ["x86"],
    "universal2": ["x86_64", "arm64"],
    "i386": ["x86"],
    "intel": ["x86_64"],
    "armv6l": ["arm"],
    "armv7l": ["arm"],
    "armv8l": ["arm"],
    "ppc64": ["ppc64"],
    "ppc64le": ["ppc64le"],
    "riscv64": ["riscv64"],
    "loongarch64": ["loongarch64"],
    "s390x": ["s390x"],
}
_EXTENSION = re.compile(r"\.(cp[\w-]+|abi3)\.so$|\.pyd$")
_EXTENSION_ABI = re.compile(r"\.(?:cpython-|cp)(3\d+t?)m?-[\w-]+\.(?:so|pyd)$")
_STAND_IN_SUFFIXES = (".py", ".abi3.so", ".so", ".pyd")
_LEGACY = {"manylinux1": "manylinux_2_5", "manylinux2010": "manylinux_2_12", "manylinux2014": "manylinux_2_17"}
_VERSIONED = re.compile(r"(manylinux|musllinux|macosx)_(\d+)_(\d+)_(\w+)")
_LIBCS = {"manylinux": "glibc", "musllinux": "musl"}
_MACHINE_WORDS = {
    "x86_64": r"x86[_-]64|amd64|x64|win64|linux64",
    "x86": r"x86(?![_-]64)|i[3-6]86|ia32|win32|linux32",
    "arm64": r"aarch64|arm64|armv8",
    "arm": r"arm(?:v[5-7]l?|hf|el|32)?",
    "ppc64le": r"ppc64(?:le|el)",
    "ppc64": r"ppc64",
    "s390x": r"s390x",
    "riscv64": r"riscv64",
    "loongarch64": r"loong(?:arch)?64",
}
_SYSTEM_WORDS = r"(?:many|musl)?linux|musl|alpine|glibc|gnu(?:eabihf)?|32|64"
_PLATFORM_WORDS = re.compile("|".join([*_MACHINE_WORDS.values(), _SYSTEM_WORDS, r"[-_./]"]))
_OTHER_UNIX = re.compile(r"android|(free|net|open)bsd|solaris|sunos")
_EMULATED = {"x86_64": ("x86",), "arm64": ("x86", "x86_64")}  # the programs that Windows also runs


def mismatch(tag_set: str, stated: list[str], binaries: Mapping[str, Binary], paths: list[str]) -> str | None:
    """The first way in which the tags are untrue, as the end of a sentence. `stated` has WHEEL's Tag lines."""
    tags = expand_tags(tag_set)
    inner = {tag for text in stated for tag in expand_tags(text)}
    if inner and _promises(tags).isdisjoint(_promises(inner)):
        return f"is named {tag_set}, but its WHEEL file says {some(stated)}"
    if any(tag.platform == "any" for tag in tags):
        return _in_a_pure_wheel(binaries) or _for_another_python(tags, _without_optional(paths, binaries))
    return _for_other_systems(tags, binaries) or _for_another_python(tags, paths)


def _promises(tags: Iterable[Tag]) -> set[tuple[str, frozenset[System]]]:
    return {(tag.abi, promised_systems(tag)) for tag in tags}


def promised_systems(tag: Tag) -> frozenset[System]:
    """What a tag promises to run on. Empty for a platform that is not known here."""
    name = _operating_system(tag.platform)
    for suffix, machines in _TAG_MACHINES.items():
        if name and tag.platform.endswith(suffix):
            return frozenset(System(name, machine) for machine in machines)
    return frozenset()


def _operating_system(platform: str) -> str | None:
    if platform.startswith("win"):
        return "Windows"
    if "macosx" in platform:
        return "macOS"
    if "linux" in platform:
        return "Linux"
    return None


def _without_launchers(binaries: Mapping[str, Binary]) -> list[str]:
    return [path for path in binaries if not path.lower().endswith(".exe")]


def _in_a_pure_wheel(binaries: Mapping[str, Binary]) -> str | None:
    serves_several = len(set(binaries.values())) > 1
    code = _without_launchers(binaries)
    if serves_several or not code:
        return None
    return f"is tagged for any platform, but has code for {binaries[code[0]]}: {some(code)}"


def _without_optional(paths: list[str], binaries: Mapping[str, Binary]) -> list[str]:
    """Leave out the extensions if only some of the systems that the wheel serves have any: it can do without them."""
    served = _system_names(binaries[path] for path in _without_launchers(binaries))
    extended = _system_names(binary for path, binary in binaries.items() if _EXTENSION.search(path))
    if extended and extended < served:
        return [path for path in paths if not _EXTENSION.search(path)]
    return paths


def _system_names(binaries: Iterable[Binary]) -> set[str]:
    return {system.name for binary in binaries for system in binary.systems}


def _for_other_systems(tags: frozenset[Tag], binaries: Mapping[str, Binary]) -> str | None:
    code = _without_launchers(binaries)
    if not any(tag.platform.startswith("win") for tag in tags):
        code = code or [path for path in binaries if ".data/scripts/" in path]
    extensions = {path: binaries[path] for path in code if _EXTENSION.search(path)}
    present = {system for binary in binaries.values() for system in binary.systems}
    for tag in sorted(tags, key=str):
        wanted = promised_systems(tag)
        if code and wanted - present:
            return f"is tagged {tag.platform}, but has code only for {binaries[code[0]]}: {some(code)}"
        foreign = _foreign_extensions(extensions, wanted)
        if wanted and foreign:
            return f"is tagged {tag.platform}, but has extensions for {extensions[foreign[0]]}: {some(foreign)}"
    return None


def _foreign_extensions(extensions: Mapping[str, Binary], wanted: frozenset[System]) -> list[str]:
    """Extensions with no build for the wanted systems. Beside some that fit, another system's are only spare."""
    fitting = {path.partition(".")[0] for path, binary in extensions.items() if binary.systems & wanted}
    foreign = [path for path in extensions if path.partition(".")[0] not in fitting]
    if foreign and fitting:
        built_for = {system.name for system in extensions[foreign[0]].systems}
        if built_for != {min(wanted).name}:
            return []
    return foreign


def _for_another_python(tags: frozenset[Tag], paths: list[str]) -> str | None:
    """An extension that is named for one Python, with no stand-in, under tags that promise another."""
    everything = set(paths)
    for stem, by_abi in _builds(paths).items():
        if any(stem + suffix in everything for suffix in _STAND_IN_SUFFIXES):
            continue
        for tag in sorted(tags, key=str):
            promised = _promised_abi(tag)
            if promised not in by_abi and (len(by_abi) == 1 or promised.startswith("cp")):
                return f"is tagged {tag.interpreter}-{tag.abi}, but {min(by_abi.values())} loads only on {min(by_abi)}"
    return None


def _builds(paths: list[str]) -> dict[str, dict[str, str]]:
    """For each extension's path without its suffix, the file for each ABI."""
    builds: dict[str, dict[str, str]] = {}
    for path in paths:
        if match := _EXTENSION_ABI.search(path):
            stem = path[: match.start()]
            builds.setdefault(stem, {})[f"cp{match[1]}"] = path
    return builds


def _promised_abi(tag: Tag) -> str:
    if tag.abi == "none":
        return tag.interpreter
    return tag.abi.rstrip("m")


@dataclass(frozen=True)
class TaggedSystem:
    """That the wheel works on one kind of machine, from one version of its system on."""

    tag: str
    system: System
    libc: str | None = None
    version: tuple[int, int] = (0, 0)  # of the C library, or of macOS
    architecture: str = ""  # as the tag spells it

    @property
    def is_bare(self) -> bool:
        """Whether this is a `linux_*` tag, which names a machine and nothing else."""
        return self.system.name == "Linux" and not self.libc

    def fits(self, image: Image) -> bool:
        if image.system != self.system:
            return False
        return not self.libc or image.libc in (None, self.libc)


def tagged_systems(tags: Iterable[Tag]) -> list[TaggedSystem]:
    """The oldest promise for each machine and C library. Keeping it keeps the newer ones."""
    every = [_promise(tag.platform, system) for tag in tags for system in promised_systems(tag)]
    oldest: dict[tuple[System, str | None], TaggedSystem] = {}
    for tagged in sorted(every, key=lambda tagged: (tagged.version, tagged.tag, tagged.system)):
        oldest.setdefault((tagged.system, tagged.libc), tagged)
    return list(oldest.values())


def _promise(platform: str, system: System) -> TaggedSystem:
    family, _, rest = platform.partition("_")
    match = _VERSIONED.fullmatch(f"{_LEGACY.get(family, family)}_{rest}")
    if not match:
        return TaggedSystem(platform, system)
    family, major, minor, architecture = match.groups()
    version = (int(major), int(minor))
    return TaggedSystem(platform, system, libc=_LIBCS.get(family), version=version, architecture=architecture)


def is_for_another_unix(image: Image) -> bool:
    """Whether an ELF file is filed under a system that is not Linux, which its header need not say."""
    return bool(_OTHER_UNIX.search(image.member.partition("/")[2].lower()))


def incompatible_images(tagged: TaggedSystem, images: list[Image]) -> list[Image]:
    """The binaries for the promised operating system that cannot load there, and that nothing stands in for."""
    fitting = [image for image in images if tagged.fits(image)]
    covered = {_without_platform(image.member) for image in fitting}
    wanted = _needed_names(fitting)
    # One half of a universal binary may need a library that the other half does not.
    members = {image.member for image in fitting}
    for_other_halves = _needed_names([image for image in images if image.member in members]) - wanted
    found = []
    for image in images:
        name = posixpath.basename(image.member)
        if image.system.name != tagged.system.name or _without_platform(image.member) in covered:
            continue
        if name in for_other_halves or _is_emulated(image, tagged):
            continue
        if fitting and name not in wanted and _is_labelled(image, tagged):
            continue
        found.append(image)
    return found


def _needed_names(images: list[Image]) -> set[str]:
    return {posixpath.basename(name) for image in images for name in image.needed}


def _without_platform(member: str) -> str:
    """What the builds of one file for several platforms have in common."""
    return _PLATFORM_WORDS.sub("", member.lower())


def _is_emulated(image: Image, tagged: TaggedSystem) -> bool:
    if image.system.name != "Windows" or not (image.is_program or image.member.lower().endswith(".exe")):
        return False
    return image.system.machine in _EMULATED.get(tagged.system.machine, ())


def _is_labelled(image: Image, tagged: TaggedSystem) -> bool:
    """Whether the path names the other machine that the code is for, so that the package can pick by name."""
    if image.system == tagged.system:
        return False
    words = _MACHINE_WORDS[image.system.machine]
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z\d])", image.member.lower()))
