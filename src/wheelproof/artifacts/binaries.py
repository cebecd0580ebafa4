"""Native code in a wheel, and whether its tags admit to it."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from packaging.tags import Tag

from wheelproof.model.targets import expand_tags
from wheelproof.model.text import some

# Only machines that wheels are built for. Firmware, GPU code and the like are data.
_ELF = {3: "x86", 62: "x86_64", 183: "arm64", 21: "ppc64", 22: "s390x"}
_MACH_O = {7: "x86", 0x1000007: "x86_64", 0x100000C: "arm64"}
_PE = {0x14C: "x86", 0x8664: "x86_64", 0xAA64: "arm64"}
_TAG_MACHINES = {
    "x86_64": {"x86_64"}, "amd64": {"x86_64"}, "aarch64": {"arm64"}, "arm64": {"arm64"}, "i686": {"x86"},
    "win32": {"x86"}, "universal2": {"x86_64", "arm64"}, "ppc64le": {"ppc64"}, "s390x": {"s390x"},
}  # fmt: skip
_EXTENSION_ABI = re.compile(r"\.(?:cpython-|cp)(3\d+t?)m?-[\w-]+\.(?:so|pyd)$")

System = tuple[str, str]  # operating system and machine


class Binary(NamedTuple):
    systems: frozenset[System]

    def __str__(self) -> str:
        return " and ".join(" ".join(system) for system in sorted(self.systems))


def sniff(head: bytes) -> Binary | None:
    """Recognise an executable or a shared library from its first bytes."""
    system, machines = "", []
    try:
        if head[:4] == b"\x7fELF":
            kind, machine = struct.unpack_from("<HH" if head[5] == 1 else ">HH", head, 16)
            system, machines = "Linux", [_ELF.get(machine)] if kind in (2, 3) else []
        elif head[:4] in (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"):
            system, machines = "macOS", [_MACH_O.get(struct.unpack_from("<I", head, 4)[0])]
        elif head[:4] == b"\xca\xfe\xba\xbe" and (count := struct.unpack_from(">I", head, 4)[0]) < 20:  # else Java's
            system = "macOS"
            machines = [_MACH_O.get(struct.unpack_from(">I", head, 8 + 20 * n)[0]) for n in range(count)]
        elif head[:2] == b"MZ" and head[(start := struct.unpack_from("<I", head, 60)[0]) : start + 4] == b"PE\0\0":
            machine = struct.unpack_from("<H", head, start + 4)[0]
            is_dotnet = machine == 0x14C and any(head[start + 232 : start + 240])  # runs anywhere
            system, machines = "Windows", [] if is_dotnet else [_PE.get(machine)]
    except (struct.error, IndexError):
        return None
    return Binary(frozenset((system, name) for name in machines if name)) if any(machines) else None


def _systems(tag: Tag) -> frozenset[System]:
    system = "Windows" if tag.platform.startswith("win") else "macOS" if "macosx" in tag.platform else "Linux"
    machines = next((names for suffix, names in _TAG_MACHINES.items() if tag.platform.endswith(suffix)), set())
    is_known = system != "Linux" or "linux" in tag.platform
    return frozenset((system, machine) for machine in machines if is_known)


def mismatches(tag_set: str, stated: list[str], binaries: Mapping[str, Binary], paths: list[str]) -> Iterator[str]:
    """`stated` has the Tag lines of the WHEEL file. Yields at most one sentence about each side of the tags."""
    tags = expand_tags(tag_set)
    inner = {tag for text in stated for tag in expand_tags(text)}
    if inner and not {(tag.abi, _systems(tag)) for tag in tags} & {(tag.abi, _systems(tag)) for tag in inner}:
        yield f"is named {tag_set}, but its WHEEL file says {some(stated)}"
    elif any(tag.platform == "any" for tag in tags):
        yield from _in_a_pure_wheel(binaries) or _abis(tags, paths)
    else:
        yield from _for_other_systems(tags, binaries) or _abis(tags, paths)


def _in_a_pure_wheel(binaries: Mapping[str, Binary]) -> list[str]:
    several = len({binary.systems for binary in binaries.values()}) > 1
    code = [path for path in binaries if not path.lower().endswith(".exe")]
    if several or not code:
        return []
    return [f"is tagged for any platform, but has code for {binaries[code[0]]}: {some(code)}"]


def _for_other_systems(tags: frozenset[Tag], binaries: Mapping[str, Binary]) -> list[str]:
    code = {path: binary for path, binary in binaries.items() if not path.lower().endswith(".exe")}
    extensions = {path: binary for path, binary in code.items() if re.search(r"\.(cp[\w-]+|abi3)\.so$|\.pyd$", path)}
    present = {system for binary in binaries.values() for system in binary.systems}
    for tag in sorted(tags, key=str):
        wanted = _systems(tag)
        if code and wanted - present:
            return [f"is tagged {tag.platform}, but has code only for {next(iter(code.values()))}: {some(code)}"]
        fitting = {path.partition(".")[0] for path, binary in extensions.items() if binary.systems & wanted}
        alien = [path for path in extensions if wanted and path.partition(".")[0] not in fitting]
        if alien and (not fitting or {name for name, _ in extensions[alien[0]].systems} == {min(wanted)[0]}):
            return [f"is tagged {tag.platform}, but has extensions for {extensions[alien[0]]}: {some(alien)}"]
    return []


def _abis(tags: frozenset[Tag], paths: list[str]) -> list[str]:
    """An extension that is named for one Python, with no stand-in, under tags that promise another."""
    built: dict[str, dict[str, str]] = {}
    for path in paths:
        if match := _EXTENSION_ABI.search(path):
            built.setdefault(path[: match.start()], {})[f"cp{match[1]}"] = path
    everything = set(paths)
    for stem, by_abi in built.items():
        if any(stem + suffix in everything for suffix in (".py", ".abi3.so", ".so", ".pyd")):
            continue
        for tag in sorted(tags, key=str):
            promised = tag.interpreter if tag.abi == "none" else tag.abi.rstrip("m")
            if promised not in by_abi and (len(by_abi) == 1 or promised.startswith("cp")):
                return [
                    f"is tagged {tag.interpreter}-{tag.abi}, but {min(by_abi.values())} loads only on {min(by_abi)}"
                ]
    return []
