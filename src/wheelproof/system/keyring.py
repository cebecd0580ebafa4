"""Logins from keyring, by pip's providers: the module if it can be imported, else the command on PATH."""

import contextlib
import importlib
import os
import shutil
from urllib.parse import urlsplit

from wheelproof.system.process import Runner


def keyring_login(runner: Runner, provider: str, url: str, user: str | None) -> tuple[str, str] | None:
    """Like pip, looks under the index's URL and then under its host."""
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
    if not (command := shutil.which("keyring")):
        return None
    arguments = ["get", service, user] if user else ["--mode=creds", "get", service]
    env = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    finished = runner.run([command, *arguments], timeout=60, env=env, confidential=True)
    lines = [*([user] if user else []), *finished.stdout.splitlines()]
    return (lines[0], lines[1]) if finished.status == 0 and len(lines) > 1 else None
