"""The indexes and network settings that pip would use here.

pip's files are read directly: asking pip costs a quarter of a second, and the answer holds secrets, so it could not
be cached. A test holds the result against `pip config list`.
"""

import configparser
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import platformdirs
from platformdirs.api import PlatformDirsABC

from wheelproof.model.errors import UsageError
from wheelproof.model.targets import Host

_TRUE = ("1", "y", "yes", "t", "true", "on")


@dataclass(frozen=True)
class PipConfig:
    index_url: str | None = None
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    keyring_provider: str = "auto"
    retries: int = 5
    timeout: float = 30.0
    uploaded_prior_to: datetime | None = None
    uses_native_trust: bool = False  # the Keychain or Windows' store, which OpenSSL cannot consult


def default_index_url() -> str:
    from pip._internal.models.index import PyPI

    return PyPI.simple_url


def default_files_host() -> str:
    from pip._internal.models.index import PyPI

    return PyPI.file_storage_domain


def pip_version() -> str:
    import pip

    return pip.__version__


def read_pip_config(host: Host) -> PipConfig:
    values = _effective_values(host)
    return PipConfig(
        index_url=values.get("index-url") or values.get("pypi-url"),
        extra_index_urls=_words(values, "extra-index-url"),
        find_links=_words(values, "find-links"),
        no_index=values.get("no-index", "").lower() in _TRUE,
        trusted_hosts=_words(values, "trusted-host"),
        cert=values.get("cert") or _bundle_from_environment(),
        client_cert=values.get("client-cert"),
        proxy=values.get("proxy"),
        keyring_provider=values.get("keyring-provider", "auto"),
        retries=_retries(values),
        timeout=_timeout(values),
        uploaded_prior_to=_uploaded_prior_to(values),
        uses_native_trust=_uses_native_trust(values, host),
    )


def _words(values: dict[str, str], key: str) -> tuple[str, ...]:
    return tuple(values.get(key, "").split())


def _bundle_from_environment() -> str | None:
    return os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")


def _uses_native_trust(values: dict[str, str], host: Host) -> bool:
    if "legacy-certs" in _words(values, "use-deprecated"):
        return False
    return host.is_windows or host.sys_platform == "darwin"


def _retries(values: dict[str, str]) -> int:
    text = values.get("retries", "")
    if text.isdecimal():
        return int(text)
    return PipConfig.retries


def _timeout(values: dict[str, str]) -> float:
    text = values.get("timeout") or values.get("default-timeout", "")
    if re.fullmatch(r"[1-9]\d{0,5}(\.\d+)?", text):
        return float(text)
    return PipConfig.timeout


def _uploaded_prior_to(values: dict[str, str]) -> datetime | None:
    """pip's cut-off: a number of days such as P7D, or an ISO date, which is in local time unless it has an offset."""
    text = values.get("uploaded-prior-to")
    if not text:
        return None
    try:
        if span := re.fullmatch(r"P([0-9]+)D", text):
            return datetime.now(UTC) - timedelta(days=int(span[1]))
        return datetime.fromisoformat(text).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        expected = "a date such as 2025-01-31 or a span such as P7D"
        raise UsageError(f"pip's setting uploaded-prior-to: expected {expected}, not {text!r}") from None


def _effective_values(host: Host) -> dict[str, str]:
    """pip's settings by name. Later files beat earlier ones, [install] beats [global], and variables beat both."""
    parsers = [_parsed(path) for path in _files(host)]
    layers = [_section(parsers, "global"), _section(parsers, "install"), _variables()]
    return {key: value for layer in layers for key, value in layer.items() if value}


def _parsed(path: Path) -> configparser.RawConfigParser:
    """The file's settings. One that cannot be read has none."""
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(path.read_text("utf-8-sig", "replace"))
    except OSError:
        pass
    except configparser.Error as error:  # its text would quote the line, which may hold a password
        raise UsageError(f"pip's settings in {path} cannot be parsed ({type(error).__name__})") from None
    return parser


def _section(parsers: list[configparser.RawConfigParser], section: str) -> dict[str, str]:
    values = {}
    for parser in parsers:
        if parser.has_section(section):
            for name, value in parser.items(section):
                values[_key(name)] = value
    return values


def _variables() -> dict[str, str]:
    values = {}
    for name, value in os.environ.items():
        if name.startswith("PIP_"):
            values[_key(name.removeprefix("PIP_"))] = value
    return values


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _files(host: Host) -> Iterator[Path]:
    """Where pip looks for settings, from the weakest file to the strongest."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    folders = _system_folders(host)
    if not (named and os.path.exists(named)):
        folders += _user_folders(host)
    folders.append(Path(sys.prefix))
    # The active environment's pip counts too, since wheelproof is often installed in one of its own.
    if active := os.environ.get("VIRTUAL_ENV"):
        folders.append(Path(active))
    filename = "pip.ini" if host.is_windows else "pip.conf"
    for folder in folders:
        yield folder / filename
    if named:
        yield Path(named)


def _system_folders(host: Host) -> list[Path]:
    if host.sys_platform == "darwin":
        joined = _macos_folders().site_data_dir
    else:
        joined = platformdirs.site_config_dir("pip", appauthor=False, multipath=True)
    folders = [Path(folder) for folder in joined.split(os.pathsep)]
    if host.sys_platform != "darwin" and not host.is_windows:
        folders.append(Path("/etc"))
    return folders


def _user_folders(host: Host) -> list[Path]:
    home = Path(os.path.expanduser("~"))
    legacy = "pip" if host.is_windows else ".pip"
    if host.sys_platform == "darwin":
        current = Path(_macos_folders().user_data_dir)
        if not current.is_dir():
            current = home / ".config/pip"
    else:
        current = Path(platformdirs.user_config_dir("pip", appauthor=False, roaming=True))
    return [home / legacy, current]


def _macos_folders() -> "PlatformDirsABC":
    """On macOS pip keeps its settings in the folders for data, so XDG_CONFIG_HOME does not move them."""
    from platformdirs.macos import MacOS

    return MacOS("pip", appauthor=False, multipath=True)
