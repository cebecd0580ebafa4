"""What counts as a secret, masking those that a run has met, and refusing to write one.

Secrets belong to the run. A program that calls wheelproof twice starts the second call with none.
"""

import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from urllib.parse import quote, unquote

from wheelproof.model.errors import UsageError
from wheelproof.model.text import USERINFO

MASK = "****"
SECRET_PARAMETER = re.compile(r"(?i)([?&][\w-]*(?:token|secret|password|signature|sig|key))=([^&\s#]+)")
VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
# Shorter secrets are masked only inside URLs, since masking them everywhere would garble ordinary words.
_SHORTEST_SECRET = 6
_SHORTEST_URL_PART = 4
_SHORTEST_TOKEN = 20  # a shorter name with no password is an account name, as keyring needs
_SHORTEST_MIXED_TOKEN = 8  # of letters and digits
_SECRET_NAME = re.compile("TOKEN|PASS|SECRET|KEY|CRED|AUTH")
_LOGIN = re.compile(r"://([^/\s:]*)(?::([^/\s]*))?@")
_URL = re.compile(r"""://[^\s"']+""")
_ALPHANUMERIC = r"[^\W_]"
_WORD = re.compile(r"\S+")
_VERSION = re.compile(r"v?\d+(\.\d+)+((a|b|rc|\.post|\.dev)\d+)*")
# These match the end of a word, up to the place where a variable stands.
_IN_PASSWORD = re.compile(r"://[^/:]*:[^/@]*$")
_AFTER_HOST = re.compile(r"(?<!file)://[^/?]*[/?]")
_REST_OF_LOGIN = re.compile(r"[^/\s]*@")


class Secrets:
    """The values that one run must never show."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._url_parts: set[str] = set()

    def add(self, value: str) -> None:
        if len(value) >= _SHORTEST_SECRET:
            self._values.update(_spellings(value))

    def add_url_part(self, value: str) -> None:
        """Keep a value that may be an ordinary word, such as a channel's name. It is masked only inside URLs."""
        if len(value) >= _SHORTEST_URL_PART:
            self._url_parts.update(_spellings(value))

    def longest_first(self) -> list[str]:
        return sorted(self._values.copy(), key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Mask these secrets, and any login or token in a URL."""
        text = USERINFO.sub(f"{MASK}@", text)
        text = SECRET_PARAMETER.sub(rf"\1={MASK}", text)
        return self.mask_known(text)

    def mask_known(self, text: str) -> str:
        """Mask these secrets, and nothing else."""
        for secret in self.longest_first():
            text = text.replace(secret, MASK)
        if self._url_parts:
            text = _WORD.sub(self._mask_url_parts, text)
        return text

    def _mask_url_parts(self, word: re.Match[str]) -> str:
        start, slash, rest = word[0].partition("/")
        if not slash:
            return start
        for part in sorted(self._url_parts.copy(), key=len, reverse=True):
            standing_alone = rf"(?<!{_ALPHANUMERIC}){re.escape(part)}(?!{_ALPHANUMERIC})"
            rest = re.sub(standing_alone, MASK, rest)
        return start + slash + rest


def _spellings(value: str) -> set[str]:
    """The value as it is, and as a URL may decode or encode it."""
    return {value, unquote(value), quote(value, safe="")}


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


def secrets_in(text: str) -> list[str]:
    """Passwords and tokens that are spelled out in the text's URLs."""
    found = []
    for user, password in _LOGIN.findall(text):
        if password:
            found.append(password)
        elif len(user) >= _SHORTEST_TOKEN:
            found.append(user)
    for _, value in SECRET_PARAMETER.findall(text):
        found.append(value)
    return [secret for secret in found if not VARIABLE.search(secret) and secret != MASK]


def keep_variable(name: str, value: str, *, before: str, after: str) -> None:
    """Keep whatever is secret in a variable's value. `before` and `after` are the rest of its line.

    A variable is secret if its name says so, or if it stands in a URL's login, path or query.
    """
    word_start = re.split(r"\s", before)[-1]
    is_in_login = "://" in word_start and _REST_OF_LOGIN.match(after)
    if _SECRET_NAME.search(name) or (is_in_login and _IN_PASSWORD.search(word_start)):
        keep_secret(value)
    if "://" in value:
        _keep_parts_of_url(value)
    elif is_in_login or _AFTER_HOST.search(word_start):
        _keep_url_part(value)
        _keep_tokens_in(value)


def _keep_parts_of_url(url: str) -> None:
    """A variable holds a whole URL. Its host and its plain words are no secret."""
    for secret in secrets_in(url):
        keep_secret(secret)
    address, _, query = url.partition("?")
    _, _, location = address.partition("://")
    _, _, path = location.partition("/")
    if not address.startswith("file:"):
        _keep_tokens_in(path)
    for parameter in query.split("&"):
        _keep_url_part(parameter.split("=", 1)[-1])


def _keep_url_part(value: str) -> None:
    if _VERSION.fullmatch(value):
        return
    current_secrets().add_url_part(value)
    if _looks_like_token(value):
        keep_secret(value)


def _keep_tokens_in(text: str) -> None:
    for piece in re.split(r"[/:?&=#@]", text):
        if _looks_like_token(piece):
            keep_secret(piece)


def _looks_like_token(value: str) -> bool:
    if value.endswith((".whl", ".zip", ".tar.gz", ".git", ".txt")) or _VERSION.fullmatch(value):
        return False
    if len(value) >= _SHORTEST_TOKEN:
        return True
    is_mixed = bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
    return is_mixed and len(value) >= _SHORTEST_MIXED_TOKEN


def holds_secret(location: str) -> bool:
    """Whether a URL or a path has a secret in it: one that is spelled out, or one that this run has met."""
    if secrets_in(location):
        return True
    secrets = current_secrets()
    return any(secrets.mask_known(spelling) != spelling for spelling in (location, unquote(location)))


def refuse_secrets(text: str, file: str) -> None:
    """Raise UsageError if a URL in the text of a file that is about to be written holds a secret.

    The ordinary words that variables gave do not count here, since the same file may spell one out elsewhere.
    """
    known = known_secrets()
    for url in _URL.findall(text):
        # What stands before a variable in a login is an account name, which the author chose to write.
        spelled_out = VARIABLE.sub("", USERINFO.sub("", url))
        if secrets_in(url) or any(secret in spelled_out for secret in known):
            raise UsageError(f"{file} was not written, because a URL in it would hold a password or token")
