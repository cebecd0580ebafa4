"""Upload rules about the fields of the core metadata."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement

from wheelproof.artifacts.outline import KNOWN_METADATA_VERSION
from wheelproof.inspection.upload.candidate import TWINE, Candidate, Refusal
from wheelproof.system.secrets import one_line

MAX_SUMMARY_LENGTH = 512
MAX_LABEL_LENGTH = 32
_FIELDS_THAT_INSTALLERS_READ = ("name", "version", "requires-dist", "requires-python")
_ADDRESS = re.compile(r"[^@\s.]+(\.[^@\s.]+)*@([^\W_][\w-]*\.)+(?P<top>[^\W_][\w-]*)")
_RESERVED_DOMAINS = ("arpa", "invalid", "local", "localhost", "onion", "test")


def unparsed_fields(file: Candidate) -> Iterator[Refusal]:
    for name in file.unparsed:
        reason = f"the metadata field {one_line(name, 60)!r} is unknown, repeated or malformed"
        yield Refusal(reason, refuser=TWINE)


def invalid_fields(file: Candidate) -> Iterator[Refusal]:
    """What the specification forbids under the file's own Metadata-Version."""
    from packaging.metadata import InvalidMetadata, Metadata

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


def _concerns_installers(file: Candidate, field: str) -> bool:
    if field == "metadata-version":
        return not KNOWN_METADATA_VERSION.fullmatch(file.fields.get("metadata_version", ""))
    return field in _FIELDS_THAT_INSTALLERS_READ


def local_version(file: Candidate) -> Iterator[Refusal]:
    if file.version and file.version.local:
        hint = "build from a clean, tagged commit, or drop the part from the + on"
        yield Refusal(f"{file.version} is a local version", hint)


def long_summary(file: Candidate) -> Iterator[Refusal]:
    length = len(file.fields.get("summary", ""))
    if length > MAX_SUMMARY_LENGTH:
        reason = f"the Summary has {length} characters, and the limit is {MAX_SUMMARY_LENGTH}"
        yield Refusal(reason, "shorten `description` in pyproject.toml, and put the rest in the readme")


def email_addresses(file: Candidate) -> Iterator[Refusal]:
    from email.utils import getaddresses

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


def urls(file: Candidate) -> Iterator[Refusal]:
    values = {
        "Home-page": file.fields.get("home_page", ""),
        "Download-URL": file.fields.get("download_url", ""),
    }
    for field, url in values.items():
        if _is_stated(url) and not _is_web_url(url):
            yield Refusal(f"the {field} {one_line(url, 100)!r} is not a valid http or https URL")


def project_urls(file: Candidate) -> Iterator[Refusal]:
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


def direct_dependencies(file: Candidate) -> Iterator[Refusal]:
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


def classifiers(file: Candidate) -> Iterator[Refusal]:
    import trove_classifiers

    for classifier in file.fields.get("classifiers", []):
        if classifier in trove_classifiers.deprecated_classifiers:
            successors = trove_classifiers.deprecated_classifiers[classifier]
            yield Refusal(f"the classifier {classifier!r} is deprecated", _replacement_hint(successors))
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


def two_licence_fields(file: Candidate) -> Iterator[Refusal]:
    if _is_stated(file.fields.get("license", "")) and file.fields.get("license_expression"):
        yield Refusal("the metadata has both License and License-Expression", "keep only License-Expression")


def absent_licence_files(file: Candidate) -> Iterator[Refusal]:
    folder = ""
    if file.is_wheel:
        folder = f"{file.dist_info}/licenses/"
    for name in file.fields.get("license_files", []):
        if folder + name not in file.paths:
            hint = "ship it under .dist-info/licenses/ in a wheel, and under the top folder in an sdist"
            yield Refusal(f"the License-File {one_line(name, 120)} is absent", hint)
