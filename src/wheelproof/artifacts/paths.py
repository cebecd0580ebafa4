"""What a member's path says: where it is installed, whether it is safe, and whether it is a test."""

import re

_TEST_FILE = re.compile(r"(test_\w*|\w*_(test|benchmark)|tests|conftest|examples)\.")
_TEST_FOLDER = re.compile(r"_?(tests?|test_?data|examples?|benchmarks)")


def site_path(member: str) -> str | None:
    """Where in site-packages a wheel's member is installed. None if it goes elsewhere."""
    top, _, rest = member.partition("/")
    if not top.endswith(".data") or not rest:
        return member
    scheme, _, path = rest.partition("/")
    if scheme in ("purelib", "platlib"):
        return path
    return None


def escapes(member: str) -> bool:
    """Whether a member could be written outside the folder that it is unpacked to, on any system."""
    parts = member.replace("\\", "/").split("/")
    is_absolute = not parts[0] or bool(re.match(r"[A-Za-z]:", member))
    return is_absolute or ".." in parts or "\0" in member


def is_test_path(path: str) -> bool:
    """Tests, benchmarks and examples inside a package. They are neither imported nor held against the wheel."""
    *folders, file = path.split("/")
    if folders and _TEST_FILE.match(file):
        return True
    return any(map(_TEST_FOLDER.fullmatch, folders[1:]))
