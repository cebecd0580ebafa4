"""Logins from keyring, by pip's providers: the module if it can be imported, else the command on PATH."""

import contextlib
import importlib
import os
import shutil
from urllib.parse import urlsplit

from wheelproof.system.process import Runner

_TIMEOUT = 60


def keyring_login(runner: Runner, provider: str, url: str, user: str | None) -> tuple[str, str] | None:
    """Find a user and password as pip does: under the index's URL, and then under its host."""
    for service in (url, f"{url}/", urlsplit(url).netloc):
        if provider in ("auto", "import") and (login := _from_module(service, user)):
            return login
        if provider in ("auto", "subprocess") and (login := _from_command(runner, service, user)):
            return login
    return None


def _from_module(service: str, user: str | None) -> tuple[str, str] | None:
    with contextlib.suppress(Exception):  # it is absent, or one of its backends failed in a way of its own
        if found := importlib.import_module("keyring").get_credential(service, user):
            return found.username, found.password
    return None


def _from_command(runner: Runner, service: str, user: str | None) -> tuple[str, str] | None:
    command = shutil.which("keyring")
    if not command:
        return None
    arguments = ["--mode=creds", "get", service]
    if user:
        arguments = ["get", service, user]
    env = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    finished = runner.run([command, *arguments], timeout=_TIMEOUT, env=env, confidential=True)
    lines = finished.stdout.splitlines()
    if user:
        lines.insert(0, user)  # only --mode=creds prints it
    if finished.status != 0 or len(lines) < 2:
        return None
    user, password, *_ = lines
    return user, password
