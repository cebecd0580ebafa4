"""What a member's path says: where it is installed, whether it is safe, and whether it is a test."""

import re
from collections.abc import Iterable

# A made-up environment, in which paths are worked out as text.
PREFIX = "/<prefix>/"
SITE_PACKAGES = f"{PREFIX}lib/python/site-packages/"

PLAIN_LIBRARY = re.compile(r"(?:^|/)(?P<name>\w+)\.so$")  # with no ABI in its name, so it may or may not be a module
_DRIVE = re.compile(r"[A-Za-z]:")
_TEST_FILE = re.compile(r"(test_\w*|\w*_test|tests|conftest)\.py")
_SUITE_FOLDER = re.compile(r"_?tests?")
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


def with_folders(files: Iterable[str]) -> set[str]:
    """Some files, and every folder above them."""
    paths = set()
    for path in files:
        while path and path not in paths:
            paths.add(path)
            path = path.rpartition("/")[0]
    return paths


def escapes(member: str) -> bool:
    """Whether a member could be written outside the folder that it is unpacked to, on any system."""
    parts = member.replace("\\", "/").split("/")
    is_absolute = not parts[0] or bool(_DRIVE.match(member))
    return is_absolute or ".." in parts or "\0" in member


def is_test_path(path: str) -> bool:
    """Whether a file is in a folder, inside a package, that is named for tests, benchmarks or examples."""
    folders = path.split("/")[1:-1]
    return any(map(_TEST_FOLDER.fullmatch, folders))


def is_test_file(path: str) -> bool:
    """Whether a test runner would collect the file."""
    return bool(_TEST_FILE.fullmatch(path.rpartition("/")[2]))


def find_suites(paths: Iterable[str]) -> tuple[str, ...]:
    """List the test suites, each with a final slash: folders of files that a runner collects, beside other code."""
    suites = set()
    packages_with_code = set()
    for path in paths:
        folder = _suite_folder(path)
        if folder and is_test_file(path):
            suites.add(folder)
        elif not folder and path.endswith((".py", ".so", ".pyd")):
            packages_with_code.add(path.partition("/")[0])
    return tuple(sorted(suite for suite in suites if suite.partition("/")[0] in packages_with_code))


def _suite_folder(path: str) -> str | None:
    folders = path.split("/")[:-1]
    for depth in range(1, len(folders)):
        if _SUITE_FOLDER.fullmatch(folders[depth]):
            return "/".join(folders[: depth + 1]) + "/"
    return None
