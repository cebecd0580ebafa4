"""Taking secrets out of a document before it is cached."""

import re

from wheelproof.model.releases import IndexSource
from wheelproof.system.secrets import MASK, SECRET_PARAMETER, known_secrets

_LOGIN = rb"(?<=://)[^/\s\"']+@"
# In a page, a parameter may follow `&amp;`, and its value ends at a quote.
_PARAMETER = SECRET_PARAMETER.pattern.replace("[?&]", "[?&;]").replace(r"[^&\s#]", r"""[^&\s#"']""").encode()
_MASK = MASK.encode()
_SHORTEST_TOKEN = 8


def scrubbed(body: bytes, source: IndexSource) -> bytes:
    """The body without secrets. Some indexes repeat the login, or a token from their own URL, in every link."""
    if b"@" in body:
        body = re.sub(_LOGIN, b"", body)
    if b"?" in body:
        body = re.sub(_PARAMETER, rb"\1=" + _MASK, body)
    for secret in known_secrets() + _path_tokens(source):
        body = body.replace(secret.encode("utf-8", "replace"), _MASK)
    return body


def _path_tokens(source: IndexSource) -> list[str]:
    """The parts of the URL's path that its label does not show, because they came from variables."""
    segments = source.url.split("/")[3:]
    return [part for part in segments if part not in source.label and len(part) >= _SHORTEST_TOKEN]
