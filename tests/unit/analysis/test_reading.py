"""Reading a wheel's code for targets that are not run."""

from dataclasses import replace

import pytest
from kit.packages import wheel

from wheelproof.analysis.importing.reading import read_wheel_for
from wheelproof.analysis.wheel import Wheel
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.findings import merged
from wheelproof.model.results import Result
from wheelproof.model.targets import Target

SYSTEMS = ("linux", "macos", "windows")
TARGETS = [Target.parse(f"3.{minor} {system}") for minor in (8, 9, 11, 13, 14) for system in SYSTEMS]
WINDOWS = Target.parse("3.11 windows")
FLAG = "import sys\nWINDOWS = sys.platform.startswith('win')\n"
HELPER = "import platform\ndef is_on(name='Windows'):\n    return platform.system() == name\n"

# The source of app/__init__.py, or each module's, and what the one error names.
ERRORS = [
    ("import fcntl", "fcntl"),
    ({"": "from . import a", "a": "import app.b", "b": "import pwd"}, "pwd"),
    ("import signal as _s\nclass Worker:\n    STOP = [_s.SIGQUIT]", "SIGQUIT"),
    ("from signal import *\nSTOP = SIGQUIT", "SIGQUIT"),
    ("import os\ndef f(user=os.getuid()): pass", "getuid"),
    ("import functools\n@functools.cache\ndef f(): pass", "new in Python 3.9"),
    ("def f(x: int | None): pass", "new in Python 3.10"),
    ("class A: pass\nclass B:\n    x: A | None", "X | Y"),
    ("import queue\nx: queue.Queue[int]", "queue.Queue[...]"),
    ("Pair = tuple[int, int]", "tuple[...]"),
    ("class Errors(ExceptionGroup): pass", "ExceptionGroup"),
    ("import imghdr", "removed in Python 3.13"),
    ({"": "from .a import *\nif WINDOWS:\n    import pty", "a": FLAG}, "pty"),
    ({"": FLAG + "from . import a", "a": "from app import WINDOWS\nif WINDOWS:\n    import pty"}, "pty"),
    ({"": "from . import a\nif a.is_on():\n    import pty", "a": HELPER}, "pty"),
    ("import os\ntry:\n    os.getuid\nexcept ImportError:\n    pass", "getuid"),
    ("try:\n    from typing import Self\nexcept ModuleNotFoundError:\n    pass", "Self"),
    ("import contextlib\nwith contextlib.suppress(KeyError):\n    import fcntl", "fcntl"),
    ("try:\n    import fcntl\nexcept ImportError:\n    import pwd", "pwd"),
    ("try:\n    import fcntl\nexcept ImportError:\n    raise RuntimeError('Unix only')", "fcntl"),
    ("def setup():\n    import grp\nsetup()", "grp"),
    ("class A:\n    def __init__(self):\n        import grp\na = A()", "grp"),
    ("import sys\nmatch sys.platform:\n    case 'win32': import grp", "grp"),
    ("import sys\nif sys.platform == 'win32':\n    sys.exit('no')", "refuses"),
    ("import os\nif os.name == 'nt':\n    import colorama", "colorama"),
    ("try:\n    import tomllib\nexcept ImportError:\n    import tomli", "tomli"),
    ("import datetime as dt\ndef now(x):\n    if x:\n        return\n    return dt.UTC", "UTC"),
    ("def load(resource):\n    try: resource.read()\n    except Exception: pass\n    import tomllib", "tomllib"),
    ("def load():\n    import tomllib", "tomllib"),
    ("def pair(a):\n    return zip(a, a, strict=True)", "zip(strict=...), which is new in Python 3.10"),
    ("import dataclasses\n@dataclasses.dataclass(slots=True)\nclass A: pass", "dataclass(slots=...)"),
    ("import pathlib\ndef save(path: pathlib.Path):\n    path.write_text('', newline='')", "write_text(newline=...)"),
    ("import asyncio\ndef _nap(**k):\n    asyncio.sleep(1, **k)\ndef f():\n    _nap(loop=0)", "removed in Python 3.10"),
    ("def check(x):\n    return isinstance(x, int | str)", "X | Y"),
]
SOUND = [
    "import socket\nclass UnixConnection:\n    def open(self):\n        return socket.AF_UNIX",
    {"": "from . import _win", "_win": "import ctypes\ndef short_name():\n    return ctypes.windll"},
    {"": "try:\n    from . import a\nexcept ImportError:\n    pass", "a": "import winreg", "b": "from .a import *"},
    "import ast\ndef f(node: ast.AnnAssign):\n    return node.value",
    "from typing import TypedDict\nclass Row(TypedDict):\n    a: int\ndef f(row: Row):\n    return row.get('a')",
    "import datetime as dt\ndef now(x):\n    if x:\n        return dt.UTC",
    FLAG + "if not WINDOWS:\n    import fcntl",
    "import other\nif other.flag:\n    import fcntl",
    "try:\n    import fcntl\nexcept (OSError, ImportError):\n    fcntl = None\nif fcntl:\n    import pwd",
    "import other\ntry:\n    import fcntl\nexcept other.Error:\n    pass",
    "import os\ntry:\n    import other\n    os.getuid()\nexcept ImportError:\n    pass",
    "try:\n    import other\n    OK = True\nexcept ImportError:\n    OK = False\nif OK:\n    import fcntl",
    "import other\nwith other.quiet():\n    import fcntl",
    "import os\nUID = os.getuid() if hasattr(os, 'getuid') else 0",
    "import os, other\nUID = other.flag and os.getuid()",
    "import signal\nSTOP = getattr(signal, 'SIGQUIT', None)",
    "import os\nif not hasattr(os, 'getuid'):\n    os.getuid = int\nos.getuid()",
    "import sys\nsys.modules['fcntl'] = sys\nimport fcntl",
    "OK = True\ndef probe():\n    global OK\n    OK = False\nprobe()\nif OK:\n    import fcntl",
    "names = []\nnames.append(1)\nif not names:\n    import fcntl",
    FLAG + "import other\ndef setup():\n    if other.flag:\n        return\n    import fcntl\nsetup()",
    "from __future__ import annotations\ndef f(x: int | None, y: list[int]): pass",
    "import re, other\nFLAGS = re.I | re.M\nx: other.Thing | None",
    "from other import *\nclass Errors(ExceptionGroup): pass",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from typing import Self",
    "if __name__ == '__main__':\n    import fcntl",
    "import other",
    "import ssl\nOPTIONS = ssl.OP_NO_SSLv2 | ssl.OP_NO_SSLv3",
    "OK = True\nglobals().update(OK=False)\nif OK:\n    import fcntl",
    "import datetime\ndef now(datetime):\n    return datetime.UTC",
    "import os\ndef _uid():\n    return os.getuid()\ndef safe():\n    try: _uid()\n    except AttributeError: pass",
    FLAG + "import os\ndef uid():\n    if not WINDOWS:\n        return os.getuid()",
    FLAG + "import os\ndef uid():\n    if WINDOWS:\n        return 0\n    return os.getuid()",
    FLAG + "import os\ndef _uid():\n    return os.getuid()\ndef safe():\n    return 0 if WINDOWS else _uid()",
    "import asyncio\nNEW = hasattr(asyncio, 'TaskGroup')\ndef wait():\n    if NEW:\n        return asyncio.timeout(1)",
    {
        "": FLAG + "if WINDOWS:\n    from . import a\nelse:\n    from . import b",
        "a": "import msvcrt",
        "b": "import tty",
    },
    {"": "import sys\nif sys.version_info >= (3, 11):\n    from . import a", "a": "import tomllib"},
    {"a": "import os\nassert os.name == 'nt'\nimport msvcrt"},
    {"_windows": "from . import a", "a": "import msvcrt", "posix_io": "import fcntl"},
    {"tests/__init__": "", "tests/test_a": "import tomllib"},
]
# A function that no guard covers, and the severity of its one finding.
UNCOVERED = [
    (FLAG + "def lazily():\n    import fcntl\n    yield\nlazily()", "warning"),
    ("import asyncio\nNEW = hasattr(asyncio, 'TaskGroup')\ndef wait():\n    return asyncio.timeout(1)", "error"),
    ("import os as _os\nNT = _os.name == 'nt'\ndef uid():\n    return _os.getuid()", "warning"),
    (FLAG + "import os\ndef uid():\n    return os.getuid()", "warning"),
    (
        "import os\ndef uid():\n    return os.getuid()\ndef safe():\n    try: uid()\n    except AttributeError: pass",
        "warning",
    ),
]


@pytest.fixture
def read(tmp_path):
    """Findings are graded and merged across targets, as they are on the way to a report."""

    def read(sources, needs=(), *, is_skipped=lambda _: None, unclaimed=(), **options):
        if isinstance(sources, str):
            sources = {"": sources}
        files = {f"app/{name or '__init__'}.py": text for name, text in {"": "", **sources}.items()}
        built = wheel("app", needs=needs, files=files)
        path = tmp_path / built.filename
        path.write_bytes(built.content)
        reading = read_wheel_for(Wheel(open_archive(read_wheel(path))), TARGETS, is_skipped=is_skipped, **options)
        result = Result(unclaimed=unclaimed)
        result.add(reading.findings)
        return replace(reading, findings=merged(result.findings), in_functions=frozenset(merged(reading.in_functions)))

    return read


def severities(reading):
    return [finding.severity for finding in reading.findings]


@pytest.mark.parametrize(("sources", "naming"), ERRORS)
def test_what_surely_fails_is_one_error(read, sources, naming):
    [finding] = read(sources).findings
    assert finding.severity == "error"
    assert naming in finding.message


@pytest.mark.parametrize("sources", SOUND)
def test_what_is_guarded_or_unknown_is_silent(read, sources):
    assert read(sources).findings == []


@pytest.mark.parametrize(("source", "severity"), UNCOVERED)
def test_a_guard_elsewhere_does_not_cover_a_public_function(read, source, severity):
    reading = read(source)
    assert severities(reading) == [severity]
    assert reading.in_functions == set(reading.findings)
    assert not any(reading.failing.values())


def test_a_cause_has_its_place_and_fails_all_that_import_it(read):
    reading = read({"": "from . import a, b", "a": "", "b": "\nimport fcntl"})
    [finding] = reading.findings
    assert (finding.module, finding.file, finding.line) == ("app.b", "app/b.py", 2)
    assert finding.targets == tuple(str(target) for target in TARGETS if target.platform == WINDOWS.platform)
    assert reading.failing[WINDOWS] == dict.fromkeys(["app", "app.a", "app.b"], "fcntl")


def test_a_failing_package_hides_no_other_fault_of_a_python(read):
    sources = {"": "import tomllib", "a": "from typing import Self", "b": "import datetime\nf = lambda: datetime.UTC"}
    assert [finding.module for finding in read(sources).findings] == ["app", "app.a", "app.b"]


def test_a_platform_fault_is_an_error_only_in_the_core(read):
    assert severities(read({"a": "import fcntl"})) == ["warning"]
    assert severities(read({"a": "import fcntl"}, api_modules=["app.a"])) == ["error"]
    assert read({"a": "import fcntl"}, is_skipped=lambda name: name == "app.a").findings == []


def test_a_fault_on_unclaimed_targets_alone_is_a_warning(read):
    assert severities(read("import imghdr", unclaimed=TARGETS[-6:])) == ["warning"]
    assert severities(read("import imghdr", unclaimed=TARGETS[-3:])) == ["error"]


def test_a_platform_name_in_a_function_is_a_warning(read):
    reading = read("import os\ndef uid():\n    return os.getuid()")
    assert severities(reading) == ["warning"]
    assert reading.in_functions == set(reading.findings)


def test_annotations_are_lazy_from_3_14(read):
    [finding] = read("import os\ndef f(x: os.sched_param): pass").findings
    assert not any(label.startswith("3.14") for label in finding.targets)


@pytest.mark.parametrize(
    ("source", "need", "expected"),
    [
        ("import imghdr", "standard-imghdr; python_version >= '3.13'", []),
        ("import distutils", "setuptools", []),
        ("import zoneinfo", "backports.zoneinfo", ["error"]),
        ("import os\nif os.name == 'nt': import win32file", "pywin32; os_name == 'nt'", []),
        ("import os\nif os.name == 'nt': import colorama", "click", ["warning"]),
        ("import uvloop", "uvloop; os_name != 'nt'", ["error"]),
    ],
)
def test_a_dependency_may_supply_the_module(read, source, need, expected):
    assert severities(read(source, [need])) == expected
