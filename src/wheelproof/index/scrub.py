"""Taking secrets out of a document before it is cached."""

import json
import re
from collections.abc import Callable

from wheelproof.model.releases import IndexSource
from wheelproof.system.secrets import MASK, SECRET_PARAMETER, known_secrets

_LOGIN = rb"(?<=://)[^/\s\"']+@"
# In a page, a parameter may follow `&amp;`, and its value ends at a quote.
_PARAMETER = SECRET_PARAMETER.pattern.replace("[?&]", "[?&;]").replace(r"[^&\s#]", r"""[^&\s#"']""").encode()
_ESCAPED_URL = re.compile(rb"\\(/|u0026)")  # some servers write / and & so, which hides a secret from a search
_MASK = MASK.encode()
_SHORTEST_TOKEN = 8


def scrubbed(body: bytes, source: IndexSource) -> bytes:
    """The body without secrets. Some indexes repeat the login, or a token from their own URL, in every link."""
    secrets = known_secrets() + _path_tokens(source)
    clean = _scrubbed_text(body, secrets)
    if clean == body and not _ESCAPED_URL.search(body):
        return body
    try:
        document = json.loads(body)
        # As text, a mask could swallow the backslash of an escaped quote, and the JSON would no longer parse.
        masked = _with_strings(document, lambda value: _scrubbed_value(value, secrets))
    except (ValueError, RecursionError):
        return clean
    if masked == document:
        return body
    return json.dumps(masked).encode()


def _with_strings(value: object, change: Callable[[str], str]) -> object:
    """The JSON value with each of its strings changed. Keys stay as they are."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _with_strings(item, change) for key, item in value.items()}
    return value


def _scrubbed_value(value: str, secrets: list[str]) -> str:
    encoded = value.encode("utf-8", "replace")
    return _scrubbed_text(encoded, secrets).decode("utf-8", "replace")


def _scrubbed_text(body: bytes, secrets: list[str]) -> bytes:
    if b"@" in body:
        body = re.sub(_LOGIN, b"", body)
    if b"?" in body:
        body = re.sub(_PARAMETER, rb"\1=" + _MASK, body)
    for secret in secrets:
        body = body.replace(secret.encode("utf-8", "replace"), _MASK)
    return body


def _path_tokens(source: IndexSource) -> list[str]:
    """The parts of the URL's path that its label does not show, because they came from variables."""
    segments = source.url.split("/")[3:]
    return [part for part in segments if part not in source.label and len(part) >= _SHORTEST_TOKEN]
