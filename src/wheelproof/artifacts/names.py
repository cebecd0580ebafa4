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
_PLATFORM_ATTRIBUTES = _words(
    "windll WinDLL oledll OleDLL WINFUNCTYPE WinError HRESULT GetLastError get_last_error FormatError startfile "
    "add_dll_directory O_BINARY SIGBREAK CTRL_C_EVENT STARTUPINFO CREATE_NEW_CONSOLE CREATE_NO_WINDOW "
    "CREATE_NEW_PROCESS_GROUP ProactorEventLoop WindowsSelectorEventLoopPolicy WindowsProactorEventLoopPolicy "
    "getwindowsversion kqueue kevent epoll devpoll poll fork getuid geteuid uname AF_UNIX SIGKILL SIGHUP SIGALRM"
)
# Parts of the standard library that an interpreter can be built or packaged without.
OPTIONAL_STDLIB = _words("tkinter _tkinter turtle idlelib _sqlite3 _dbm _gdbm _lzma _bz2 _ssl _ctypes _zstd ensurepip")
# In the standard library of some of the Pythons from 3.8 on, but not all.
CHANGING_STDLIB = _words(
    "zoneinfo graphlib tomllib annotationlib compression parser formatter symbol binhex distutils imp asynchat "
    "asyncore smtpd aifc audioop cgi cgitb chunk crypt imghdr mailcap nis nntplib ossaudiodev pipes sndhdr spwd sunau "
    "telnetlib uu xdrlib lib2to3"
)
STABLE_STDLIB = sys.stdlib_module_names - CHANGING_STDLIB - PLATFORM_STDLIB
# What pip, pytest and the like bring in, so that an author never sees it missing. Not setuptools: build plugins
# import that by right.
DEVELOPMENT_STAPLES = _words(
    "typing_extensions packaging pkg_resources six tomli importlib_metadata importlib_resources exceptiongroup zipp"
)
BUILD_TOOLS = _words("setuptools distutils")
STRAY_FOLDERS = _words("test tests doc docs example examples")
STRAY_CODE = _words("build src scripts benchmarks benchmark testing ci setup conftest noxfile __init__")
VENDOR_FOLDERS = re.compile(r"(^|\.)_?(vendor(ed)?|extern(als?)?|third_?party|bundled)(\.|$)")
DATA_FOLDERS = re.compile(
    r"(^|\.)_?(\w*templates?|data|scripts|static|resources|assets|samples|skel\w*|fixtures)(\.|$)"
)
_SYSTEM_WORDS = {
    "win32": r"win|win(32|64|dows|api|reg|con|term)\w*|nt|msvc\w*",
    "darwin": r"darwin|mac(os)?x?|osx|cocoa",
    "linux": r"linux|inotify\w*|epoll",
    "": r"android|ios|emscripten|pyodide|jython|pypy|cygwin|\w*bsd|kqueue|sunos|solaris|aix",
}
# Projects whose import name cannot be told from their own.
_PROJECTS = {
    "attr": "attrs", "bs4": "beautifulsoup4", "Crypto": "pycryptodome", "cv2": "opencv-python",
    "dateutil": "python-dateutil", "dns": "dnspython", "dotenv": "python-dotenv", "git": "GitPython",
    "google.protobuf": "protobuf", "grpc": "grpcio", "jwt": "PyJWT", "MySQLdb": "mysqlclient", "OpenSSL": "pyOpenSSL",
    "PIL": "pillow", "pkg_resources": "setuptools", "pythoncom": "pywin32", "pywintypes": "pywin32",
    "serial": "pyserial", "skimage": "scikit-image", "sklearn": "scikit-learn", "socks": "PySocks",
    "win32api": "pywin32", "win32com": "pywin32", "win32con": "pywin32", "yaml": "PyYAML", "zmq": "pyzmq",
}  # fmt: skip


def is_platform_attribute(name: str) -> bool:
    return name in _PLATFORM_ATTRIBUTES or name.startswith(("KQ_", "EPOLL", "POLL"))


def project_for(module: str) -> str:
    """The likely name of the project that supplies a module."""
    return _PROJECTS.get(module) or _PROJECTS.get(module.partition(".")[0]) or module.replace(".", "-")


def could_supply(project: str, module: str) -> bool:
    """Whether the names agree, allowing for the usual py-, python- and -binary."""
    wanted = canonicalize_name(module)
    trimmed = re.sub(r"^(python-|py-?)|(-python|-?py|-binary|-headless|\d+)$", "", project)
    if f"-{wanted}-" in f"-{project}-" or wanted.startswith(f"{project}-"):
        return True
    return trimmed == wanted or project == canonicalize_name(project_for(module))


def is_for_another_system(module: str, sys_platform: str) -> bool:
    """Whether a part of the module's name, below the top, is that of another operating system."""
    words = [word for part in module.lower().split(".")[1:] for word in part.split("_")]
    others = "|".join(pattern for system, pattern in _SYSTEM_WORDS.items() if system != sys_platform)
    return any(re.fullmatch(others, word) for word in words)
