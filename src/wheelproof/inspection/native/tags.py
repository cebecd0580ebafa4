"""Whether a wheel's tags admit to the native code in it."""

import re
from collections.abc import Iterable, Mapping

from packaging.tags import Tag

from wheelproof.artifacts.binaries import Binary, System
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
