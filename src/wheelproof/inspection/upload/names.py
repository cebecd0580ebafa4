"""Upload rules about names: of the file, its platform tags, its .dist-info folder and its scripts."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name

from wheelproof.inspection.upload.candidate import Candidate, Refusal

_BACKEND_HINT = "rebuild with a current build backend, and do not rename the file"
_LINUX_ARCHES = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_MACOS_ARCHES = "ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal|universal2"
_PLATFORMS = (
    "any",
    "win32|win_(amd64|arm64|ia64)",
    "linux_armv[67]l",
    "manylinux(1|2010)_(x86_64|i686)",
    f"manylinux2014_({_LINUX_ARCHES}|ppc64)",
    rf"manylinux_\d+_\d+_({_LINUX_ARCHES}|riscv64|ppc64)",
    rf"musllinux_\d+_\d+_({_LINUX_ARCHES}|riscv64)",
    # After 15, macOS is numbered by the year, and PyPI adds each as it comes out.
    rf"macosx_(10_\d+|(1[1-5]|2[6-9]|3\d)_0)_({_MACOS_ARCHES})",
    r"ios_\d+_\d+_(arm64|x86_64)_(iphoneos|iphonesimulator)",
    r"android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)",
    r"pyemscripten_\d+_\d+_wasm32",
)
_SCRIPT_NAME = re.compile(r"[\w.-]+")


def _escaped_name(file: Candidate) -> str:
    return canonicalize_name(file.fields.get("name", "")).replace("-", "_")


def sdist_name(file: Candidate) -> Iterator[Refusal]:
    """PEP 625 leaves an sdist one possible name."""
    if file.is_wheel or not file.version or not _escaped_name(file):
        return
    expected = f"{_escaped_name(file)}-{file.version}.tar.gz"
    if file.path.name != expected:
        yield Refusal(f"the sdist must be named {expected} (PEP 625)", _BACKEND_HINT)


def wheel_name(file: Candidate) -> Iterator[Refusal]:
    if not file.is_wheel or not _escaped_name(file):
        return
    name, version, *_ = file.path.name.split("-")
    expected_folder = f"{name}-{version}.dist-info"
    if name != _escaped_name(file):
        reason = f"a wheel's name must start with the normalised {_escaped_name(file)}, not {name}"
        yield Refusal(reason, _BACKEND_HINT)
    elif file.dist_info != expected_folder:
        reason = f"the folder {file.dist_info} must be spelt {expected_folder}, as in the file's name"
        yield Refusal(reason, _BACKEND_HINT)


def platform_tags(file: Candidate) -> Iterator[Refusal]:
    if not file.is_wheel or file.is_built:
        return
    _, _, platforms = file.path.stem.rpartition("-")
    for platform in platforms.lower().split("."):
        if not any(re.fullmatch(pattern, platform) for pattern in _PLATFORMS):
            yield Refusal(f"the platform tag {platform} is not supported", _platform_hint(platform))


def _platform_hint(platform: str) -> str:
    if platform.startswith("linux_"):
        return "make it a manylinux or musllinux wheel with `auditwheel repair`, or build it with cibuildwheel"
    if platform.startswith("macosx_"):
        return "from macOS 11 on, set MACOSX_DEPLOYMENT_TARGET to a major version, such as 11.0"
    return "leave this wheel out of the upload"


def script_names(file: Candidate) -> Iterator[Refusal]:
    """Only a warning: warehouse has this rule, but has begun others by just telling the uploader."""
    for entry_point in file.entry_points:
        if entry_point.is_script and not _SCRIPT_NAME.fullmatch(entry_point.name):
            reason = f"the script name {entry_point.name!r} is invalid"
            yield Refusal(reason, "use only letters, digits, dots, dashes and underscores", severity="warning")
