"""What is generally known about import names. None of it is about a wheel under test."""

import re
import sys

from packaging.utils import canonicalize_name


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# In the standard library of some systems or implementations only.
PLATFORM_STDLIB = _words(
    "winreg msvcrt _winapi winsound nt _overlapped _msi msilib _wmi fcntl termios pwd grp resource posix tty pty "
    "syslog curses _curses readline _posixsubprocess _scproxy __pypy__ java js pyodide pyodide_js _android_support"
)
# For each standard module, the names that it has on some systems only.
_PLATFORM_ATTRIBUTES = {
    "asyncio": r"\w*Proactor\w*|Windows\w+|\w+_unix_\w+",
    "ctypes": r"windll|WinDLL|oledll|OleDLL|WINFUNCTYPE|WinError|HRESULT|GetLastError|[gs]et_last_error|FormatError",
    "os": r"startfile|add_dll_directory|O_(BINARY|TEXT|NOINHERIT|NONBLOCK)|fork|get(e?[ug]id|pgid)|setsid|uname",
    "select": r"kqueue|kevent|epoll|devpoll|poll|(KQ_|EPOLL|POLL)\w+",
    "signal": r"SIG(BREAK|KILL|HUP|ALRM|QUIT|CHLD|USR[12]|WINCH|INFO)|CTRL_\w+_EVENT",
    "socket": r"AF_UNIX",
    "subprocess": r"STARTUPINFO|STARTF_\w+|CREATE_\w+|DETACHED_PROCESS",
    "sys": r"getwindowsversion|winver",
}
# Parts of the standard library that an interpreter can be built or packaged without.
OPTIONAL_STDLIB = _words("tkinter _tkinter turtle idlelib _sqlite3 _dbm _gdbm _lzma _bz2 _ssl _ctypes _zstd ensurepip")
# In the standard library of some of the Pythons from 3.8 on, but not all.
CHANGING_STDLIB = _words(
    "zoneinfo graphlib tomllib annotationlib compression parser formatter symbol binhex distutils imp asynchat "
    "asyncore smtpd aifc audioop cgi cgitb chunk crypt imghdr mailcap nis nntplib ossaudiodev pipes sndhdr spwd sunau "
    "telnetlib uu xdrlib lib2to3"
)
STABLE_STDLIB = sys.stdlib_module_names - CHANGING_STDLIB - PLATFORM_STDLIB
# What pip, pytest and the like bring in, so that an author never sees it missing. Not setuptools: build helpers
# import that by right.
DEVELOPMENT_STAPLES = _words(
    "typing_extensions packaging pkg_resources six tomli importlib_metadata importlib_resources exceptiongroup zipp "
    "distutils"
)
BUILD_TOOLS = _words("setuptools distutils")
TEST_TOOLS = _words("pytest _pytest hypothesis nose mock testtools")
STRAY_FOLDERS = _words("test tests doc docs example examples")
STRAY_CODE = _words("build src scripts benchmarks benchmark testing ci setup conftest noxfile __init__")
VENDOR_FOLDERS = re.compile(r"(^|\.)_?(vendor(ed)?|extern(als?)?|third_?party|bundled)\.")
DATA_FOLDERS = re.compile(
    r"(^|\.)_?(\w*templates?|data|scripts|static|resources|assets|samples|skel\w*|fixtures|examples?|test_?data)(\.|$)"
)
_SYSTEM_WORDS = {
    "win32": r"win|windows|win(32|64)\w*|win(api|reg|con|console|term)|nt|msvc\w*",
    "darwin": r"darwin|mac(os)?x?|osx|cocoa",
    "linux": r"linux|inotify\w*|epoll",
    "": r"android|ios|emscripten|pyodide|jython|pypy|cygwin|(free|open|net)?bsd|kqueue|sunos|solaris|aix",
}
_EVERYDAY_WORDS = _words("win mac nt ios")  # as in win_rate and mac_address
_PROJECT_AFFIXES = re.compile(r"^(python-|py-?)|(-python|-?py|-binary|-headless|\d+)$")
# Projects whose import name cannot be told from their own.
_PROJECTS = {
    "attr": "attrs", "bs4": "beautifulsoup4", "Crypto": "pycryptodome", "cv2": "opencv-python",
    "dateutil": "python-dateutil", "dns": "dnspython", "dotenv": "python-dotenv", "git": "GitPython",
    "google.protobuf": "protobuf", "grpc": "grpcio", "jwt": "PyJWT", "MySQLdb": "mysqlclient", "OpenSSL": "pyOpenSSL",
    "PIL": "pillow", "pkg_resources": "setuptools", "pythoncom": "pywin32", "pywintypes": "pywin32",
    "serial": "pyserial", "skimage": "scikit-image", "sklearn": "scikit-learn", "socks": "PySocks",
    "win32api": "pywin32", "win32com": "pywin32", "win32con": "pywin32", "yaml": "PyYAML", "zmq": "pyzmq",
}  # fmt: skip


def is_platform_attribute(module: str, name: str) -> bool:
    return module in _PLATFORM_ATTRIBUTES and bool(re.fullmatch(_PLATFORM_ATTRIBUTES[module], name))


def project_for(module: str) -> str:
    """The likely name of the project that supplies a module."""
    return _PROJECTS.get(module) or _PROJECTS.get(module.partition(".")[0]) or module.replace(".", "-")


def could_provide(project: str, module: str) -> bool:
    """Whether the names agree, allowing for the usual py-, python- and -binary."""
    wanted = canonicalize_name(module)
    trimmed = _PROJECT_AFFIXES.sub("", project)
    if f"-{wanted}-" in f"-{project}-" or wanted.startswith(f"{project}-"):
        return True
    return trimmed == wanted or project == canonicalize_name(project_for(module))


def mentions_another_system(module: str, sys_platform: str) -> bool:
    """Whether a word in the module's name, below the top, could stand for another operating system."""
    return bool(_foreign_words(module, sys_platform))


def is_for_another_system(module: str, sys_platform: str) -> bool:
    """Whether the module is convincingly named for another system. An everyday word counts only on its own."""
    parts = {part.strip("_") for part in module.lower().split(".")}
    return any(word in parts or word not in _EVERYDAY_WORDS for word in _foreign_words(module, sys_platform))


def _foreign_words(module: str, sys_platform: str) -> list[str]:
    words = [word for part in module.lower().split(".")[1:] for word in part.split("_")]
    others = "|".join(pattern for system, pattern in _SYSTEM_WORDS.items() if system != sys_platform)
    return [word for word in words if re.fullmatch(others, word)]
