"""The passwords and tokens that a run has met, and masking them in whatever it shows.

They belong to the run. A program that calls wheelproof twice starts the second call with none.
"""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from urllib.parse import quote, unquote

from wheelproof.model.text import USERINFO

MASK = "****"
SECRET_PARAMETER = re.compile(r"(?i)([?&][\w-]*(?:token|secret|password|signature|sig|key))=([^&\s#]+)")
# Shorter secrets are masked only inside URLs, since masking them everywhere would garble ordinary words.
_SHORTEST_SECRET = 6


class Secrets:
    def __init__(self) -> None:
        self._values: set[str] = set()

    def add(self, value: str) -> None:
        if len(value) >= _SHORTEST_SECRET:
            self._values.update({value, unquote(value), quote(value, safe="")})

    def longest_first(self) -> list[str]:
        return sorted(self._values.copy(), key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Mask these secrets, and any login or token in a URL."""
        text = USERINFO.sub(f"{MASK}@", text)
        text = SECRET_PARAMETER.sub(rf"\1={MASK}", text)
        for secret in self.longest_first():
            text = text.replace(secret, MASK)
        return text


_of_this_run: ContextVar[Secrets] = ContextVar("secrets")


def current_secrets() -> Secrets:
    """The secrets of the run that this thread works for. Outside a run there are none."""
    return _of_this_run.get(None) or Secrets()


@contextlib.contextmanager
def secrets_scope() -> Iterator[Secrets]:
    """Keep secrets until the block ends. A nested block shares those of the outer one."""
    secrets = current_secrets()
    token = _of_this_run.set(secrets)
    try:
        yield secrets
    finally:
        _of_this_run.reset(token)


def keep_secret(value: str) -> None:
    """Mask this value for the rest of the run."""
    current_secrets().add(value)


def known_secrets() -> list[str]:
    return current_secrets().longest_first()


def redact(text: str) -> str:
    return current_secrets().redact(text)
