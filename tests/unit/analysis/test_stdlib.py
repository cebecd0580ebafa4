"""The table of the standard library."""

import functools
import importlib
import inspect
import sys
import warnings

import pytest

from wheelproof.analysis import stdlib
from wheelproof.model.targets import OLDEST_MINOR, Target

FUTURE = f"3.{stdlib.NEWEST_MINOR + 1}"
PLATFORM_NAMES = {"linux": "linux", "darwin": "macos", "win32": "windows"}


@pytest.mark.parametrize(
    ("module", "target", "expected"),
    [
        ("fcntl", "3.11 windows", False),
        ("fcntl", "3.11 macos", True),
        ("pty", "3.13 windows", False),
        ("curses.ascii", "3.13 windows", False),
        ("termios", "3.15 windows", False),
        ("_overlapped", "3.15 windows", True),
        ("winreg", "3.8 macos", False),
        ("winreg", "3.8 windows", True),
        ("tomllib", "3.10 macos", False),
        ("tomllib", "3.11 linux", True),
        ("importlib.resources.abc", "3.10 linux", False),
        ("imghdr", "3.13 linux", False),
        ("distutils.never_existed", "3.12 linux", False),
        ("os.path", "3.8 windows", True),
        ("_gdbm", "3.12 linux", None),
        ("requests", "3.12 linux", None),
        ("imghdr", f"{FUTURE} linux", False),
        ("json", f"{FUTURE} linux", None),
    ],
)
def test_modules(module, target, expected):
    assert stdlib.has_module(module, Target.parse(target)) is expected


@pytest.mark.parametrize(
    ("dotted", "target", "expected"),
    [
        ("typing.Self", "3.10 windows", False),
        ("typing.Self", "3.11 macos", True),
        ("functools.cache", "3.8 linux", False),
        ("functools.cache", "3.8 macos", False),
        ("os.getcwd", "3.8 linux", True),
        ("os.getuid", "3.13 windows", False),
        ("os.sched_getaffinity", "3.11 macos", False),
        ("select.kqueue", "3.11 macos", True),
        ("select.kqueue", "3.11 linux", False),
        ("builtins.ExceptionGroup", "3.10 linux", False),
        ("builtins.WindowsError", "3.11 linux", False),
        ("builtins.exit", "3.11 linux", True),
        ("collections.Mapping", "3.9 linux", True),
        ("collections.Mapping", "3.10 linux", False),
        ("importlib.metadata", "3.8 linux", True),
        ("asyncio.timeouts", "3.10 linux", False),
        ("os.sys", "3.11 linux", None),
        ("sys.frozen", "3.11 windows", None),
        ("sys.ps1", "3.11 linux", None),
        ("ast.Num", f"{FUTURE} linux", False),
    ],
)
def test_names(dotted, target, expected):
    module, name = dotted.rsplit(".", 1)
    assert stdlib.has_name(module, name, Target.parse(target)) is expected


@pytest.mark.parametrize(
    "dotted", ["builtins.list", "builtins.type", "collections.abc.Mapping", "queue.Queue", "os.PathLike", "re.Pattern"]
)
@pytest.mark.parametrize("platform", PLATFORM_NAMES.values())
def test_classes_take_a_subscript_from_3_9(dotted, platform):
    module, name = dotted.rsplit(".", 1)
    assert stdlib.is_subscriptable(module, name, Target.parse(f"3.8 {platform}")) is False
    assert stdlib.is_subscriptable(module, name, Target.parse(f"3.9 {platform}")) is True


def test_attributes():
    assert stdlib.has_attribute("signal", "Signals", "SIGKILL", Target.parse("3.13 windows")) is False
    assert stdlib.has_attribute("signal", "Signals", "SIGKILL", Target.parse("3.13 macos")) is True
    assert stdlib.has_attribute("pathlib", "Path", "walk", Target.parse("3.11 linux")) is False
    assert stdlib.has_attribute("pathlib", "Path", "walk", Target.parse("3.12 linux")) is True
    assert stdlib.has_attribute("pathlib", "Path", "fly", Target.parse("3.12 linux")) is None


def test_attributes_are_unsure_where_their_owner_is_not_a_class():
    assert stdlib.has_attribute("typing", "TypedDict", "get", Target.parse("3.8 linux")) is True
    assert stdlib.has_attribute("typing", "TypedDict", "get", Target.parse("3.9 linux")) is None


@pytest.mark.parametrize(
    ("module", "function", "keyword", "lacking", "taking"),
    [
        ("shutil", "rmtree", "onexc", "3.11", "3.12"),
        ("builtins", "zip", "strict", "3.9", "3.10"),
        ("builtins", "str.replace", "count", "3.12", "3.13"),
        ("bisect", "bisect_left", "key", "3.8", "3.10"),
        ("hashlib", "md5", "usedforsecurity", "3.8", "3.9"),
        ("dataclasses", "dataclass", "slots", "3.9", "3.10"),
        ("pathlib", "Path.read_text", "newline", "3.12", "3.13"),
        ("pathlib", "PosixPath.write_text", "newline", "3.9", "3.10"),
        ("subprocess", "Popen", "process_group", "3.10", "3.11"),
        ("concurrent.futures", "ThreadPoolExecutor.shutdown", "cancel_futures", "3.8", "3.9"),
        ("asyncio", "sleep", "loop", "3.10", "3.9"),
        ("asyncio", "Queue", "loop", "3.10", "3.9"),
        ("random", "shuffle", "random", "3.11", "3.10"),
    ],
)
@pytest.mark.parametrize("platform", PLATFORM_NAMES.values())
def test_keywords(module, function, keyword, lacking, taking, platform):
    assert stdlib.takes_keyword(module, function, keyword, Target.parse(f"{lacking} {platform}")) is False
    assert stdlib.takes_keyword(module, function, keyword, Target.parse(f"{taking} {platform}")) is True


@pytest.mark.parametrize(
    ("module", "function", "keyword", "target"),
    [
        ("shutil", "rmtree", "ignore_errors", "3.11 linux"),  # every target takes it
        ("subprocess", "run", "process_group", "3.10 linux"),  # it takes any keyword
        ("tarfile", "TarFile.extractall", "filter", "3.11 linux"),  # added in a patch release
        ("os.path", "realpath", "strict", "3.9 windows"),  # likewise
        ("os", "startfile", "cwd", "3.9 linux"),  # the function is absent
        ("tempfile", "TemporaryFile", "delete_on_close", "3.15 windows"),  # it is another function than on Linux
    ],
)
def test_keywords_that_are_not_judged(module, function, keyword, target):
    assert stdlib.takes_keyword(module, function, keyword, Target.parse(target)) is None


def test_every_module_of_this_python_is_standard():
    public = {name for name in sys.stdlib_module_names if not name.startswith("_")}
    assert {name for name in public if not stdlib.is_standard(name)} == set()
    assert not stdlib.is_standard("requests")


def test_every_line_has_a_mark_for_each_target():
    pythons = stdlib.NEWEST_MINOR - OLDEST_MINOR + 1
    for module, section in stdlib._sections().items():
        for marks in (section.marks, *stdlib._entries(module).values()):
            assert [len(marks[platform]) for platform in stdlib.PLATFORMS] == [pythons] * 3, module


@pytest.mark.parametrize(
    "module", "asyncio builtins errno hashlib os os.path select signal socket sys tarfile time typing".split()
)
def test_this_python_has_nothing_that_it_is_said_to_lack(module):
    here = Target.parse(f"3.{sys.version_info.minor} {PLATFORM_NAMES[sys.platform]}")
    imported = importlib.import_module(module)
    lacking = [name for name in stdlib._entries(module) if stdlib.has_name(module, name, here) is False]
    with warnings.catch_warnings(action="ignore"):
        assert [name for name in lacking if hasattr(imported, name)] == []


@pytest.mark.parametrize("module", "argparse asyncio dataclasses glob pathlib random shutil subprocess".split())
def test_this_python_takes_the_keywords_that_it_is_said_to(module):
    here = Target.parse(f"3.{sys.version_info.minor} {PLATFORM_NAMES[sys.platform]}")
    listed = [entry.removesuffix(")").split("(") for entry in stdlib._entries(module) if entry.endswith(")")]
    assert listed
    for function, keyword in listed:
        said = stdlib.takes_keyword(module, function, keyword, here)
        if said is None:
            continue
        value = functools.reduce(getattr, function.split("."), importlib.import_module(module))
        parameters = inspect.signature(value, follow_wrapped=False).parameters.values()
        takes = any(
            each.kind is each.VAR_KEYWORD
            or (each.name == keyword and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
            for each in parameters
        )
        assert takes is said, f"{function}({keyword})"
