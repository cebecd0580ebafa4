"""The table of the standard library."""

import importlib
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
