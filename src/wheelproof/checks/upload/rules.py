"""What PyPI and twine refuse, as one function for each rule. They follow warehouse, which runs PyPI."""

from __future__ import annotations

import functools
import io
import os
import re
import struct
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from email.utils import getaddresses
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import urlsplit

from packaging.metadata import InvalidMetadata, Metadata, RawMetadata
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.dist.archive import KNOWN_METADATA_VERSION, Archive
from wheelproof.dist.entry_points import EntryPoint
from wheelproof.dist.sdist import Sdist
from wheelproof.formats.metadata import ZIP_ERRORS, parse_version
from wheelproof.formats.wheelfile import malformed
from wheelproof.model.findings import Severity
from wheelproof.system.secrets import one_line

PYPI = "PyPI"
TWINE = "twine"
STRICT_TWINE = "`twine check --strict`"
MAX_SUMMARY_LENGTH = 512
MAX_LABEL_LENGTH = 32
_NEWEST_METADATA = Version("2.5")
_FIELDS_THAT_INSTALLERS_READ = ("name", "version", "requires-dist", "requires-python")
_ADDRESS = re.compile(r"[^@\s.]+(\.[^@\s.]+)*@([^\W_][\w-]*\.)+(?P<top>[^\W_][\w-]*)")
_RESERVED_DOMAINS = ("arpa", "invalid", "local", "localhost", "onion", "test")
_RST = "text/x-rst"
_MARKDOWN = "text/markdown"
_LINK_DEFINITION = re.compile(r"""(?m)^ {0,3}\[[^\]]+\]:[ \t]*\S+([ \t]+["'(].*)?[ \t\r]*$""")  # which shows no text
_DOCUTILS_REPORT = re.compile(r"<string>:(?P<line>\d*): \(\w+/\d\) (?P<text>.*)")
_README_HINT = 'name the readme in pyproject.toml, as in readme = "README.md"'
_TYPE_HINT = f"{_README_HINT}, or set long_description_content_type in setup.py"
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
DEFAULT_SIZE_LIMIT = 100 * 2**20
_MAX_COMPRESSION_RATIO = 50
_RATIO_APPLIES_ABOVE = 64 * 2**20
_LOCAL_HEADER = struct.Struct("<6xH10xLLHH")
_HAS_DATA_DESCRIPTOR = 0x08
_SIZE_IS_IN_ZIP64_FIELD = 0xFFFFFFFF
_END_SIGNATURE = b"PK\x05\x06"
_END_RECORD_SIZE = 22
_GZIP_SIGNATURE = b"\x1f\x8b"
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_STRAY_BYTES = "has bytes that belong to none of its members"
_REPACK_HINT = "repack it with `wheel unpack` and `wheel pack`, not with a general zip tool"


@dataclass(frozen=True)
class Refusal:
    """One fault. It never names the file, so that the same fault in two files is equal."""

    reason: str
    hint: str | None = None
    refuser: str = PYPI
    severity: Severity = "error"
    concerns_installers: bool = False  # so inspecting a wheel reports it as metadata-invalid


@dataclass(frozen=True)
class Upload:
    """A wheel or an sdist that is to be uploaded."""

    path: Path
    paths: Collection[str]  # an sdist's leave out its top folder
    fields: RawMetadata
    unparsed: Collection[str]  # the names of fields that are unknown, repeated or malformed
    dist_info: str | None = None  # None for an sdist
    entry_points: Sequence[EntryPoint] = ()
    is_built: bool = False  # a wheel that wheelproof built, for this machine alone

    @property
    def is_wheel(self) -> bool:
        return self.dist_info is not None

    @property
    def version(self) -> Version | None:
        return parse_version(self.fields.get("version", ""))

    @property
    def private_classifier(self) -> str | None:
        for classifier in self.fields.get("classifiers", []):
            if classifier.lower().startswith("private ::"):
                return classifier
        return None


def wheel_upload(archive: Archive, *, is_built: bool) -> Upload:
    return Upload(
        path=archive.path,
        paths=archive.paths,
        fields=archive.fields,
        unparsed=archive.unparsed,
        dist_info=archive.info,
        entry_points=archive.entry_points,
        is_built=is_built,
    )


def sdist_upload(sdist: Sdist) -> Upload:
    return Upload(sdist.path, sdist.paths, *sdist.metadata)


def unparsed_fields(file: Upload) -> Iterator[Refusal]:
    for name in file.unparsed:
        reason = f"the metadata field {one_line(name, 60)!r} is unknown, repeated or malformed"
        yield Refusal(reason, refuser=TWINE)


def invalid_fields(file: Upload) -> Iterator[Refusal]:
    """What the specification forbids under the file's own Metadata-Version."""

    if not file.is_wheel and "PKG-INFO" not in file.paths:
        yield Refusal("there is no PKG-INFO in the top folder", "make the sdist with `python -m build`")
        return
    try:
        Metadata.from_raw(file.fields)
    except ExceptionGroup as group:
        for error in sorted(group.exceptions, key=str):
            assert isinstance(error, InvalidMetadata)
            if error.field not in file.unparsed:
                reason = f"the metadata is invalid: {one_line(str(error), 200)}"
                yield Refusal(reason, concerns_installers=_concerns_installers(file, error.field))


def _concerns_installers(file: Upload, field: str) -> bool:
    if field == "metadata-version":
        return not KNOWN_METADATA_VERSION.fullmatch(file.fields.get("metadata_version", ""))
    return field in _FIELDS_THAT_INSTALLERS_READ


def new_metadata_version(file: Upload) -> Iterator[Refusal]:
    """Only a warning: `packaging` learns a version before PyPI takes it, and PyPI may have caught up."""
    version = parse_version(file.fields.get("metadata_version", ""))
    if version and version > _NEWEST_METADATA and not any(invalid_fields(file)):
        hint = f"have the build backend write Metadata-Version {_NEWEST_METADATA}, or try the file on a test index"
        yield Refusal(
            f"Metadata-Version {version} is newer than any that PyPI is known to take", hint, severity="warning"
        )


def local_version(file: Upload) -> Iterator[Refusal]:
    if file.version and file.version.local:
        hint = "build from a clean, tagged commit, or pass --no-publish if this is no release"
        yield Refusal(f"{file.version} is a local version", hint)


def long_summary(file: Upload) -> Iterator[Refusal]:
    length = len(file.fields.get("summary", ""))
    if length > MAX_SUMMARY_LENGTH:
        reason = f"the Summary has {length} characters, and the limit is {MAX_SUMMARY_LENGTH}"
        yield Refusal(reason, "shorten `description` in pyproject.toml, and put the rest in the readme")


def email_addresses(file: Upload) -> Iterator[Refusal]:
    values = {
        "Author-email": file.fields.get("author_email", ""),
        "Maintainer-email": file.fields.get("maintainer_email", ""),
    }
    for field, value in values.items():
        mailboxes = getaddresses([value])
        if len(mailboxes) != 1:
            continue  # PyPI parses the field as one address, and lets a list through
        [(_, address)] = mailboxes
        if _is_stated(address) and not _is_address(address):
            yield Refusal(f"the {field} {one_line(value, 100)!r} is not a valid e-mail address")


def _is_address(address: str) -> bool:
    match = _ADDRESS.fullmatch(address)
    return match is not None and match["top"].lower() not in _RESERVED_DOMAINS


def _is_stated(value: str) -> bool:
    """PyPI drops a field that is empty, or that has distutils' placeholder."""
    return value.strip() not in ("", "UNKNOWN")


def urls(file: Upload) -> Iterator[Refusal]:
    values = {
        "Home-page": file.fields.get("home_page", ""),
        "Download-URL": file.fields.get("download_url", ""),
    }
    for field, url in values.items():
        if _is_stated(url) and not _is_web_url(url):
            yield Refusal(f"the {field} {one_line(url, 100)!r} is not a valid http or https URL")


def project_urls(file: Upload) -> Iterator[Refusal]:
    for label, url in file.fields.get("project_urls", {}).items():
        quoted = repr(one_line(label, 100))
        if not label:
            yield Refusal(f"the Project-URL {one_line(url, 100)!r} has no label")
        elif len(label) > MAX_LABEL_LENGTH:
            yield Refusal(f"the Project-URL label {quoted} is longer than {MAX_LABEL_LENGTH} characters")
        elif not _is_web_url(url):
            yield Refusal(f"the Project-URL {quoted} is {one_line(url, 100)!r}, which is not a valid http or https URL")


def _is_web_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        _ = parts.port  # which raises unless it is a number
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and " " not in parts.netloc


def direct_dependencies(file: Upload) -> Iterator[Refusal]:
    values = {
        "Requires-Dist": file.fields.get("requires_dist", []),
        "Provides-Dist": file.fields.get("provides_dist", []),
        "Obsoletes-Dist": file.fields.get("obsoletes_dist", []),
    }
    for field, texts in values.items():
        for text in texts:
            yield from _dependency_faults(field, text)


def _dependency_faults(field: str, text: str) -> Iterator[Refusal]:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        if field != "Requires-Dist":  # which invalid_fields covers
            yield Refusal(f"the {field} {one_line(text, 100)!r} is not a valid requirement")
        return
    if requirement.url:
        # The URL is left out, since it can hold a token.
        reason = f"the {field} on {requirement.name} is a direct URL"
        yield Refusal(reason, f"depend on a published version of {requirement.name}, in extras too")


def classifiers(file: Upload) -> Iterator[Refusal]:
    import trove_classifiers

    for classifier in file.fields.get("classifiers", []):
        if classifier in trove_classifiers.deprecated_classifiers:
            successors = trove_classifiers.deprecated_classifiers[classifier]
            yield Refusal(f"the classifier {classifier!r} is deprecated", _replacement_hint(successors))
        elif not classifier.strip():
            yield Refusal("a classifier is empty", "remove it")
        elif _is_stated(classifier) and classifier not in trove_classifiers.classifiers:
            reason = (
                f"the classifier {one_line(classifier, 120)!r} is unknown, "
                "unless it is newer than the trove-classifiers that is installed"
            )
            yield Refusal(reason, "correct or remove it; if it is new, upgrade trove-classifiers beside wheelproof")


def _replacement_hint(successors: list[str]) -> str:
    if not successors:
        return "remove it"
    return f"use {' or '.join(map(repr, successors))}"


def two_licence_fields(file: Upload) -> Iterator[Refusal]:
    if _is_stated(file.fields.get("license", "")) and file.fields.get("license_expression"):
        yield Refusal("the metadata has both License and License-Expression", "keep only License-Expression")


def absent_licence_files(file: Upload) -> Iterator[Refusal]:
    folder = ""
    if file.is_wheel:
        folder = f"{file.dist_info}/licenses/"
    for name in file.fields.get("license_files", []):
        if folder + name not in file.paths:
            hint = "ship it under .dist-info/licenses/ in a wheel, and under the top folder in an sdist"
            yield Refusal(f"the License-File {one_line(name, 120)} is absent", hint)


def description(file: Upload) -> Iterator[Refusal]:
    """Only reStructuredText is rendered, as in twine: Markdown and plain text have no syntax errors."""
    if not file.fields or {"description", "description-content-type"} & set(file.unparsed):
        return  # other rules give the cause
    text = file.fields.get("description", "")
    content_type = file.fields.get("description_content_type")
    if text.rstrip() in ("", "UNKNOWN"):
        yield Refusal("there is no description (PyPI itself allows that)", _README_HINT, refuser=STRICT_TWINE)
    elif content_type is None:
        yield _untyped(text)
    elif content_type.partition(";")[0].strip().lower() == _MARKDOWN:
        if not _LINK_DEFINITION.sub("", text).strip():
            yield Refusal("the description renders to nothing as Markdown", "give the readme some text")
    elif content_type.partition(";")[0].strip().lower() == _RST:
        fault = _rst_fault(text)
        if fault:
            hint = "correct the readme, or its content type if it is not reStructuredText"
            yield Refusal(f"the description does not render as reStructuredText: {fault}", hint)


def _untyped(text: str) -> Refusal:
    reason = "the description has no Description-Content-Type"
    if fault := _rst_fault(text):
        return Refusal(f"{reason}, and does not render as reStructuredText, the default: {fault}", _TYPE_HINT)
    return Refusal(f"{reason} (PyPI itself allows that)", _TYPE_HINT, refuser=STRICT_TWINE)


@functools.lru_cache(maxsize=4)  # the files of a release share their description
def _rst_fault(text: str) -> str | None:
    """Why the text does not render, with its line."""
    from readme_renderer import rst

    reports = io.StringIO()
    try:
        if rst.render(text, stream=reports) is not None:
            return None
    except RecursionError:
        return "it is nested too deeply"
    report = _DOCUTILS_REPORT.search(reports.getvalue())
    if not report:
        return one_line(reports.getvalue(), 200)
    fault = one_line(report["text"], 200)
    if report["line"]:
        return f"line {report['line']}: {fault}"
    return fault


def _escaped_name(file: Upload) -> str:
    return canonicalize_name(file.fields.get("name", "")).replace("-", "_")


def sdist_name(file: Upload) -> Iterator[Refusal]:
    """PEP 625 leaves an sdist one possible name."""
    if file.is_wheel or not file.version or not _escaped_name(file):
        return
    expected = f"{_escaped_name(file)}-{file.version}.tar.gz"
    if file.path.name != expected:
        yield Refusal(f"the sdist must be named {expected} (PEP 625)", _BACKEND_HINT)


def wheel_name(file: Upload) -> Iterator[Refusal]:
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


def platform_tags(file: Upload) -> Iterator[Refusal]:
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


def script_names(file: Upload) -> Iterator[Refusal]:
    for entry_point in file.entry_points:
        if entry_point.is_script and not _SCRIPT_NAME.fullmatch(entry_point.name):
            reason = f"the script name {entry_point.name!r} is invalid"
            yield Refusal(reason, "use only letters, digits, dots, dashes and underscores")


class _LocalHeader(NamedTuple):
    flags: int
    compress_size: int
    file_size: int
    name_length: int
    extra_length: int


def size(file: Upload) -> Iterator[Refusal]:
    """Only a warning, since a project can be granted a higher limit."""
    if file.path.stat().st_size > DEFAULT_SIZE_LIMIT:
        reason = "the size is over the default limit of 100 MB for a file"
        yield Refusal(reason, "make it smaller, or ask PyPI for a higher limit", severity="warning")


def sdist_compression(file: Upload) -> Iterator[Refusal]:
    if not file.path.name.endswith(".tar.gz"):
        return
    with file.path.open("rb") as stream:
        signature = stream.read(len(_GZIP_SIGNATURE))
    if signature != _GZIP_SIGNATURE:
        yield Refusal("the sdist is not compressed with gzip", "make the sdist with `python -m build`")


def sparse_members(file: Upload) -> Iterator[Refusal]:
    if not file.path.name.endswith(".tar.gz"):
        return
    with tarfile.open(file.path) as archive:
        sparse = next((member.name for member in archive if member.issparse()), None)
    if sparse:
        yield Refusal(f"{one_line(sparse, 100)} is stored as a sparse file", "make the sdist with `python -m build`")


def zip_layout(file: Upload) -> Iterator[Refusal]:
    if not file.is_wheel:
        return
    try:
        with file.path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            faults = [*_member_faults(archive.infolist()), _framing_fault(stream, archive)]
            unpacked = sum(member.file_size for member in archive.infolist())
    except (OSError, struct.error, *ZIP_ERRORS) as error:
        raise malformed(file.path, str(error)) from None
    for fault in filter(None, faults):
        yield Refusal(f"the zip {fault}", _REPACK_HINT)
    if unpacked > max(_RATIO_APPLIES_ABOVE, _MAX_COMPRESSION_RATIO * file.path.stat().st_size):
        reason = f"the zip unpacks to more than {_MAX_COMPRESSION_RATIO} times its size"
        yield Refusal(reason, "leave out the large, repetitive files, or ship them compressed")


def _member_faults(members: Sequence[zipfile.ZipInfo]) -> Iterator[str]:
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        yield "is compressed with a method other than deflate"
    if any(member.comment for member in members):
        yield "has a comment on a member"
    if any(_CONTROL_CHARACTER.search(member.orig_filename) for member in members):
        yield "has a control character in a member's name"
    if len({member.orig_filename for member in members}) < len(members):
        yield "has two members with the same name"


def _framing_fault(stream: IO[bytes], archive: zipfile.ZipFile) -> str | None:
    """The first way in which the zip is not just its members, then their directory, then its end record."""
    position = 0
    for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
        if member.header_offset != position:
            return _STRAY_BYTES
        stream.seek(position)
        header = _LocalHeader(*_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size)))
        if header.flags & _HAS_DATA_DESCRIPTOR:
            return "was written as a stream, with data descriptors"
        if not _sizes_agree(header, member):
            return "gives a member one size in its header and another in the directory"
        position += _LOCAL_HEADER.size + header.name_length + header.extra_length + member.compress_size
    if position != archive.start_dir:
        return _STRAY_BYTES
    stream.seek(-_END_RECORD_SIZE - len(archive.comment), os.SEEK_END)
    if stream.read(len(_END_SIGNATURE)) != _END_SIGNATURE:
        return "has bytes after its end"
    return None


def _sizes_agree(header: _LocalHeader, member: zipfile.ZipInfo) -> bool:
    if header.compress_size not in (member.compress_size, _SIZE_IS_IN_ZIP64_FIELD):
        return False
    return header.file_size in (member.file_size, _SIZE_IS_IN_ZIP64_FIELD)


_RULES: tuple[Callable[[Upload], Iterable[Refusal]], ...] = (
    unparsed_fields,
    invalid_fields,
    new_metadata_version,
    local_version,
    long_summary,
    email_addresses,
    urls,
    project_urls,
    direct_dependencies,
    classifiers,
    two_licence_fields,
    absent_licence_files,
    description,
    sdist_name,
    wheel_name,
    platform_tags,
    script_names,
    size,
    sdist_compression,
    sparse_members,
    zip_layout,
)


def refusals(file: Upload) -> list[Refusal]:
    """Each distinct fault for which the file would be refused."""
    found = [refusal for rule in _RULES for refusal in rule(file)]
    return list(dict.fromkeys(found))
