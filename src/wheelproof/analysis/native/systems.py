"""What every machine of a platform has, and binaries that need a newer system than their tag promises."""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from wheelproof.analysis.native.image import PYTHON_DLL, Image, VersionNeed
from wheelproof.analysis.native.tags import TaggedSystem
from wheelproof.model.text import some

_FAMILIES = {"glibc": "manylinux", "musl": "musllinux"}
MACOS_FOLDERS = ("/usr/lib/", "/System/Library/")
_LOADERS = {
    "glibc": re.compile(r"ld-linux.*|ld64\.so\.\d"),
    # musl's loader answers for all the libraries that glibc is split into.
    "musl": re.compile(r"ld-musl-.*|lib(c|pthread|rt|m|dl|util|xnet)\..*"),
}
_API_SETS = ("api-ms-", "ext-ms-")
_WINDOWS_NAMES = """
    aclui activeds adsldpc advapi32 advpack amsi apphelp atl audioses authz avicap32 avifil32 avrt bcp47langs bcrypt
    bcryptprimitives bluetoothapis bthprops cabinet cfgmgr32 chakra cldapi clusapi combase comctl32 comdlg32
    computecore computenetwork computestorage comsvcs coremessaging credui crypt32 cryptbase cryptdlg cryptnet cryptsp
    cryptui cryptxml cscapi d2d1 d3d10 d3d10_1 d3d10core d3d11 d3d11on12 d3d12 d3d8 d3d9 d3dcompiler_47 davclnt
    dbgcore dbgeng dbghelp dciman32 dcomp ddraw devobj dhcpcsvc dhcpcsvc6 dinput dinput8 directml dnsapi dpapi dsound
    dsparse dsrole dssenh dsuiext dwmapi dwrite dxcore dxdiagn dxgi dxva2 elscore esent evr faultrep fltlib fontsub
    fwpuclnt gdi32 gdiplus glu32 gpedit hhctrl hid hlink httpapi icm32 icu icuin icuuc ieframe imagehlp imm32 inetcomm
    iphlpapi iprop iscsidsc kernel32 kernelbase ksuser ktmw32 loadperf logoncli lz32 magnification mapi32 mf mfcore
    mfplat mfplay mfreadwrite mfsensorgroup mgmtapi mlang mmdevapi mpr mprapi msacm32 msasn1 mscms mscoree msctf
    msdelta msdmo msftedit mshtml msi msimg32 mspatcha msports mstask msvcirt msvcp_win msvcrt msvfw32 mswsock msxml3
    msxml6 mtxdm ncrypt ndfapi netapi32 netprofm netsh netutils newdev ninput normaliz nsi ntdll ntdsapi ntmarta
    ntshrui odbc32 odbcbcp odbccp32 offreg ole32 oleacc oleaut32 oledlg olepro32 opengl32 p2p pdh portabledeviceapi
    powrprof printui prntvpt profapi projectedfslib propsys psapi quartz query qwave rasapi32 rasdlg resutils riched20
    rometadata rpcns4 rpcrt4 rsaenh rstrtmgr rtutils rtworkq samcli scarddlg schannel sechost secur32 sensapi setupapi
    sfc shcore shdocvw shell32 shfolder shlwapi slc snmpapi spoolss srvcli sspicli sti sxs t2embed tapi32 taskschd tbs
    tdh traffic twinapi txfw32 ualapi ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk
    vssapi wbemprox wcmapi webauthn webservices websocket wecapi wer wevtapi wimgapi winbio windowscodecs winhttp
    winhvemulation winhvplatform wininet winmm winscard winspool winsqlite3 winsta wintrust wintypes winusb wkscli
    wlanapi wldap32 wmi wmvcore wofutil ws2_32 wscapi wsdapi wslapi wsmsvc wsnmp32 wsock32 wtsapi32 xaudio2_8
    xaudio2_9 xinput1_4 xinput9_1_0 xmllite xolehlp xpsprint
"""
_WINDOWS = frozenset(_WINDOWS_NAMES.split())
_WITH_PYTHON = ("vcruntime140.dll", "vcruntime140_1.dll")
_DRIVER = re.compile(
    r"(lib)?(cuda|nvcuda|nvml|nvapi(64)?|nvidia-[\w-]+|nvcuvid|nvoptix|opencl|vulkan(-1)?|egl|glx|opengl|glesv2|gbm|drm\w*"
    r"|va(-\w+)?|amdhip64\w*|hsa-runtime64|ze_loader|ibverbs|rdmacm|mlx5)\..*",
    re.IGNORECASE,
)
_REDISTRIBUTABLE = re.compile(r"(msvc[pr]|vcomp|concrt|vccorlib|vcruntime|mfcm?)\d+(u|_\w+)?\.dll")
_FIRST_ARM_MACOS = (11, 0)
_BIG_SUR_ALIAS = (10, 16)
_NUMERIC_VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")
_MUSL_1_2 = re.compile(
    r"__\w+_time64|__\w+time64(_r)?|_Fork|gettid|reallocarray|tc[gs]etwinsize|qsort_r|pthread_getname_np"
    r"|statx|preadv2|pwritev2"
)


class _Policy(NamedTuple):
    version: tuple[int, int]
    libraries: frozenset[str]
    symbol_versions: dict[str, dict[str, list[str]]]  # by architecture, then by a prefix such as GLIBCXX


def guaranteed_libraries(tagged: TaggedSystem) -> frozenset[str]:
    policies = _policies(tagged.libc)
    for policy in policies:
        if policy.version >= tagged.version:
            return policy.libraries
    return policies[-1].libraries


def symbol_versions(tagged: TaggedSystem) -> dict[str, list[str]]:
    """The versions that a tag allows. One between two policies gets the newer, since only more is proved wrong."""
    for policy in _policies(tagged.libc):
        if policy.version >= tagged.version and tagged.architecture in policy.symbol_versions:
            return policy.symbol_versions[tagged.architecture]
    return {}


@cache
def _policies(libc: str) -> list[_Policy]:
    path = distribution("auditwheel").locate_file(f"auditwheel/policy/{_FAMILIES[libc]}-policy.json")
    policies = []
    for entry in json.loads(Path(str(path)).read_bytes()):
        if entry["name"] != "linux":
            _, major, minor = entry["name"].split("_")
            version = (int(major), int(minor))
            policies.append(_Policy(version, frozenset(entry["lib_whitelist"]), entry["symbol_versions"]))
    return sorted(policies, key=lambda policy: policy.version)


def is_guaranteed(name: str, tagged: TaggedSystem) -> bool:
    if tagged.system.name == "macOS":
        return name.startswith(MACOS_FOLDERS)
    if tagged.system.name == "Windows":
        is_of_python = name in _WITH_PYTHON or bool(PYTHON_DLL.fullmatch(name))
        return is_of_python or name.startswith(_API_SETS) or name.partition(".")[0] in _WINDOWS
    if not tagged.libc:
        return False
    return name in guaranteed_libraries(tagged) or bool(_LOADERS[tagged.libc].fullmatch(posixpath.basename(name)))


def usual_source(name: str) -> str | None:
    """What installs a library that many machines have, and that a wheel is not expected to bundle."""
    if _DRIVER.fullmatch(posixpath.basename(name)):
        return "a driver"
    if _REDISTRIBUTABLE.fullmatch(name):
        return "the Visual C++ Redistributable"
    return None


class NewerNeed(NamedTuple):
    """One thing that a binary needs and the tag does not promise."""

    library: str
    version: tuple[int, ...]
    wording: str
    member: str


def too_new(tagged: TaggedSystem, images: list[Image]) -> str | None:
    """What the binaries need beyond the tag, as the end of a sentence. The one cause is the system that built them."""
    needs = sorted(_newer_needs(tagged, images), key=lambda need: need.version, reverse=True)
    newest: dict[str, NewerNeed] = {}
    for need in needs:
        newest.setdefault(need.library, need)
    if not newest:
        return None
    clauses = [f"{need.member} needs {need.wording}" for _, need in sorted(newest.items())]
    others = {need.member for need in needs} - {need.member for need in newest.values()}
    if others:
        clauses.append(f"the tag is also too old for {some(sorted(others))}")
    return "; ".join(clauses)


def _newer_needs(tagged: TaggedSystem, images: list[Image]) -> Iterator[NewerNeed]:
    bundled = {posixpath.basename(image.member) for image in images}
    for image in images:
        if tagged.libc == "glibc":
            yield from _beyond_manylinux(tagged, image, bundled)
        elif tagged.libc == "musl":
            yield from _beyond_musllinux(tagged, image)
        else:
            yield from _beyond_macos(tagged, image)


def _beyond_manylinux(tagged: TaggedSystem, image: Image, bundled: set[str]) -> Iterator[NewerNeed]:
    for need in image.versions:
        if need.library in bundled or not is_guaranteed(need.library, tagged) or _is_allowed(need, tagged):
            continue
        prefix, _, version = need.version.partition("_")
        wording = need.version
        if need.symbol:
            wording += f" (for {need.symbol})"
        yield NewerNeed(prefix, _numbers(version), wording, image.member)


def _is_allowed(need: VersionNeed, tagged: TaggedSystem) -> bool:
    prefix, _, version = need.version.partition("_")
    numbers = _numbers(version)
    if prefix == "GLIBC" and numbers:
        return numbers[:2] <= tagged.version
    allowed = symbol_versions(tagged).get(prefix)
    if allowed is None or version in allowed:
        return True
    return bool(numbers) and numbers <= max(map(_numbers, allowed), default=())


def _numbers(version: str) -> tuple[int, ...]:
    """Empty for a version that is a name, such as ABI_DT_RELR."""
    if not _NUMERIC_VERSION.fullmatch(version):
        return ()
    return tuple(map(int, version.split(".")))


def _beyond_musllinux(tagged: TaggedSystem, image: Image) -> Iterator[NewerNeed]:
    """musl has no symbol versions, so its age shows only in the functions that are used."""
    if tagged.version >= (1, 2):
        return
    for symbol in sorted(filter(_MUSL_1_2.fullmatch, image.imports)):
        yield NewerNeed("musl", (1, 2), f"musl 1.2 (for {symbol})", image.member)


def _beyond_macos(tagged: TaggedSystem, image: Image) -> Iterator[NewerNeed]:
    if not image.oldest_macos:
        return
    floor = tagged.version
    if tagged.system.machine == "arm64":
        floor = max(floor, _FIRST_ARM_MACOS)
    if _release(image.oldest_macos) > _release(floor):
        major, minor = image.oldest_macos
        yield NewerNeed("macOS", image.oldest_macos, f"macOS {major}.{minor} on {image.system.machine}", image.member)


def _release(version: tuple[int, int]) -> tuple[int, int]:
    """From macOS 11 on, installers take only tags that name a major version."""
    if version >= _BIG_SUR_ALIAS:
        return max(version[0], 11), 0
    return version
