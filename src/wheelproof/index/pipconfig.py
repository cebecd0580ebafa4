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
from pathlib import Path

from wheelproof.model.errors import UsageError
from wheelproof.model.host import Host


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
    retries: int = 2
    timeout: float = 30.0


def default_index_url() -> str:
    from pip._internal.models.index import PyPI

    return PyPI.simple_url


def read_pip_config(host: Host) -> PipConfig:
    values = _effective_values(host)
    retries, timeout = values.get("retries", ""), values.get("timeout") or values.get("default-timeout", "")
    return PipConfig(
        values.get("index-url") or values.get("pypi-url"),
        tuple(values.get("extra-index-url", "").split()),
        tuple(values.get("find-links", "").split()),
        values.get("no-index", "").lower() in ("1", "y", "yes", "t", "true", "on"),
        tuple(values.get("trusted-host", "").split()),
        values.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"),
        values.get("client-cert"),
        values.get("proxy"),
        values.get("keyring-provider", "auto"),
        int(retries) if retries.isdecimal() else PipConfig.retries,
        float(timeout) if re.fullmatch(r"[1-9]\d{0,5}(\.\d+)?", timeout) else PipConfig.timeout,
    )


def _effective_values(host: Host) -> dict[str, str]:
    """Later files beat earlier ones, [install] beats [global], and the environment beats both."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _files(host):
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(path.read_text("utf-8-sig", "replace"))
        except OSError:
            continue
        except configparser.Error as error:  # its text would quote the line, which may hold a password
            raise UsageError(f"pip's settings in {path} cannot be parsed ({type(error).__name__})") from None
        for name in filter(parser.has_section, sections):
            sections[name].update((_key(key), value) for key, value in parser.items(name))
    environment = {_key(name[4:]): value for name, value in os.environ.items() if name.startswith("PIP_")}
    return {key: value for layer in (*sections.values(), environment) for key, value in layer.items() if value}


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _files(host: Host) -> Iterator[Path]:
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    import platformdirs

    name, home = "pip.ini" if host.is_windows else "pip.conf", Path(os.path.expanduser("~"))
    user = Path(platformdirs.user_config_dir("pip", appauthor=False, roaming=True))
    shared = platformdirs.site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    if host.sys_platform == "darwin":
        user = user if user.is_dir() else home / ".config/pip"
    elif not host.is_windows:
        shared.append("/etc")
    yield from (Path(folder, name) for folder in shared)
    if not (named and os.path.exists(named)):
        yield home / ("pip" if host.is_windows else ".pip") / name
        yield user / name
    # The active environment's pip counts too, since wheelproof is often installed in one of its own.
    yield from (Path(prefix, name) for prefix in (sys.prefix, os.environ.get("VIRTUAL_ENV")) if prefix)
    if named:
        yield Path(named)
