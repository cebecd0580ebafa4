"""What counts as a secret, masking those that a run has met, and refusing to write one.

Secrets belong to the run. A program that calls wheelproof twice starts the second call with none.
"""

import contextlib
import html
import json
import os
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
_LONGEST_ACCOUNT_NAME = 19  # keyring needs an account's name in the URL, with no password
_SECRET_NAME = re.compile(r"(TOKENS?|SECRETS?|PASS(WORD|WD|PHRASE)?|KEY|CRED(ENTIAL)?S?|AUTH|_PAT|_PWD)(?![A-Z])")
_LOGIN = re.compile(r"://([^/\s:]*)(?:(:)([^/\s]*))?@")
_URL = re.compile(r"""(?<!file)://[^\s"']+""")
_ALPHANUMERIC = r"[^\W_]"
_VERSION = re.compile(r"v?\d+(\.\d+)+((a|b|rc|\.post|\.dev)\d+)*(\+[\w.]+)?")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_FILE_SUFFIXES = (".whl", ".zip", ".gz", ".tgz", ".bz2", ".xz", ".git", ".txt", ".in", ".html", ".metadata")

# These match the end of a word, up to the place where a variable stands.
_IN_PASSWORD = re.compile(r"://[^/:]*:[^/@]*$")
_AFTER_HOST = re.compile(r"(?<!file)://[^/?]*[/?]")
_REST_OF_LOGIN = re.compile(r"[^/\s]*@")


def could_be_token(text: str) -> bool:
    """Whether a part of a URL is anything other than words, a version or a file name. A commit's ID could be one."""
    text = unquote(text)
    if len(text) < 8 or text.endswith(_FILE_SUFFIXES) or _VERSION.fullmatch(text) or VARIABLE.search(text):
        return False
    return is_token(text) or not all(map(_is_wordlike, re.split(r"[\W_]+", text)))


def _is_wordlike(piece: str) -> bool:
    """As are `simple`, `cu121` and `VssSessionToken`, and a number as short as a date."""
    syllables = _SYLLABLE.findall(piece)
    if len(syllables) > 3 and len(piece) <= 3.5 * len(syllables):
        return False
    return not re.search(r"[a-z]{16}|[A-Z]{16}|\d{11}|\D\d{6}|\d{6}\D|(?i:[b-df-hj-np-tv-xz]{7})", piece)


def is_token(text: str) -> bool:
    """Whether it is plainly random. Hexadecimal digits do not count, since public URLs have digests and IDs."""
    text = unquote(text)
    if len(text) < 16 or text.endswith(_FILE_SUFFIXES) or re.fullmatch(r"[0-9a-fA-F-]+", text):
        return False
    has_both_cases = text not in (text.lower(), text.upper())
    if _VERSION.fullmatch(text) or VARIABLE.search(text) or not (has_both_cases or text.isalnum()):
        return False
    syllables = _SYLLABLE.findall(text)
    return sum(map(len, syllables)) < 3 * len(syllables)


def _path_parts(text: str) -> list[str]:
    """The segments of the path of each remote URL in the text."""
    return [part for url in _URL.findall(text) for part in re.split("[?#]", url)[0].split("/")[3:]]


def _spellings(value: str) -> set[str]:
    """The value as it is, and as a URL, a page, a traceback or JSON would have it. Each of its lines counts too."""
    plain = unquote(value)
    lines = [line for line in value.splitlines() if len(line) >= _SHORTEST_SECRET]
    encoded = [quote(text, safe=safe, errors="replace") for text in (value, plain) for safe in ("", "/+=:,@")]
    return {value, plain, *lines, *encoded, html.escape(value), repr(value)[1:-1], json.dumps(value)[1:-1]}


class Secrets:
    """The values that one run must never show."""

    def __init__(self) -> None:
        self.values: set[str] = set()  # masked everywhere, and kept out of files and the cache
        self.words: set[str] = set()  # masked where they stand alone, since each may be an ordinary word too
        self.url_parts: set[str] = set()  # masked only inside URLs and paths, such as a channel's name
        self.published: set[str] = set()  # spelled out in the project's own files, so other files may repeat them

    def longest_first(self) -> list[str]:
        return sorted(self.values.copy(), key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Mask these secrets, and any login or token in a URL."""
        for secret in self.longest_first():
            text = text.replace(secret, MASK)
        text = USERINFO.sub(f"{MASK}@", text)
        text = SECRET_PARAMETER.sub(rf"\1={MASK}", text)
        for token in tokens_in(text):
            text = text.replace(token, MASK)
        return self.mask_url_parts(_mask_standing_alone(self.words, text))

    def mask_url_parts(self, text: str) -> str:
        if not self.url_parts:
            return text
        return re.sub(r"/\S+", lambda path: _mask_standing_alone(self.url_parts, path[0]), text)

    def are_in(self, text: str) -> bool:
        """Whether the text has one of the values that no file may repeat."""
        return any(secret in text for secret in self.values.copy() - self.published)


def _mask_standing_alone(words: set[str], text: str) -> str:
    for word in sorted(words.copy(), key=len, reverse=True):
        text = re.sub(rf"(?<!{_ALPHANUMERIC}){re.escape(word)}(?!{_ALPHANUMERIC})", MASK, text)
    return text


_of_this_run: ContextVar[Secrets] = ContextVar("secrets")


def current_secrets() -> Secrets:
    """The secrets of the run that this thread works for. Outside a run there are none."""
    return _of_this_run.get(None) or Secrets()


@contextlib.contextmanager
def secrets_scope() -> Iterator[Secrets]:
    """Keep secrets until the block ends, starting with the environment's. A nested block shares the outer one's."""
    secrets = current_secrets()
    token = _of_this_run.set(secrets)
    try:
        _keep_environment()
        yield secrets
    finally:
        _of_this_run.reset(token)


def _keep_environment() -> None:
    """A build, a wheel or a test sees our variables, and its errors may quote them."""
    for name, value in os.environ.items():
        for secret in secrets_in(value):
            _keep_password(secret)
        if _SECRET_NAME.search(name.upper()) and not os.path.exists(value):
            _keep_password(value)


def _keep_password(value: str) -> None:
    """Keep a value that wheelproof never sends. A test database's password is often `postgres`, a package's name."""
    if could_be_token(value):
        keep_secret(value)
    elif len(value) >= _SHORTEST_SECRET:
        current_secrets().words.update(_spellings(value))


def keep_secret(value: str) -> None:
    """Mask this value for the rest of the run."""
    if len(value) >= _SHORTEST_SECRET:
        current_secrets().values.update(_spellings(value))


def keep_index_url(url: str) -> None:
    """Keep whatever may be secret in the URL of an index, wherever that came from."""
    for secret in (*secrets_in(url), *filter(could_be_token, _path_parts(url))):
        keep_secret(secret)
    if (password := re.search(r"://[^/:@]*:(?!\d+/)(.+)@", url)) and not VARIABLE.search(password[1]):
        keep_secret(password[1])  # even one with a `/` or a `#` that nobody escaped
    for parameter in url.partition("?")[2].split("&"):
        if could_be_token(value := parameter.split("=", 1)[-1]):
            keep_secret(value)


def keep_variable(name: str, value: str, *, before: str, after: str) -> None:
    """Keep whatever is secret in a variable that a file uses. `before` and `after` are the rest of its line.

    A variable is secret if its name says so, or if it stands in a URL's login, path or query.
    """
    word_start = re.split(r"\s", before)[-1]
    is_in_login = "://" in word_start and _REST_OF_LOGIN.match(after)
    if _SECRET_NAME.search(name) or (is_in_login and _IN_PASSWORD.search(word_start)):
        keep_secret(value)
    if "://" in value:
        keep_index_url(value)
        parts = [parameter.split("=", 1)[-1] for parameter in value.partition("?")[2].split("&")]
    elif is_in_login or _AFTER_HOST.search(word_start):
        parts = [value]
        for piece in filter(could_be_token, (value, *re.split("[/:?&=#@]", value))):
            keep_secret(piece)
    else:
        return
    for part in parts:
        if len(part) >= _SHORTEST_URL_PART and not _VERSION.fullmatch(part):
            current_secrets().url_parts.update(_spellings(part))


def publish(text: str) -> None:
    """Note the URLs in one of the project's own files. An ID in a path that is written there is no secret."""
    for part in _path_parts(text):
        if could_be_token(part) and not is_token(part):
            current_secrets().published.update(_spellings(part))


def known_secrets() -> list[str]:
    return current_secrets().longest_first()


def redact(text: str) -> str:
    return current_secrets().redact(text)


def secrets_in(text: str) -> list[str]:
    """Passwords and tokens that are spelled out in the logins and queries of the text's URLs."""
    found = []
    for user, colon, password in _LOGIN.findall(text):
        found.append(password)
        if could_be_token(user) or (not password and (colon or len(user) > _LONGEST_ACCOUNT_NAME)):
            found.append(user)
    found += [value for _, value in SECRET_PARAMETER.findall(text)]
    return [secret for secret in found if secret and not VARIABLE.search(secret) and secret != MASK]


def tokens_in(text: str) -> list[str]:
    """The parts of the paths of the text's URLs that are plainly tokens."""
    return list(filter(is_token, _path_parts(text)))


def holds_secret(location: str) -> bool:
    """Whether a URL or a path has a secret in it: one that is spelled out, or one that this run has met."""
    secrets = current_secrets()
    if secrets_in(location) or tokens_in(location):
        return True
    return any(secrets.are_in(text) or secrets.mask_url_parts(text) != text for text in (location, unquote(location)))


def refuse_secrets(text: str, file: str) -> None:
    """Raise UsageError if a URL in the text of a file that is about to be written holds a secret.

    The ordinary words that variables gave do not count here, since the same file may spell one out elsewhere.
    """
    lines = "\n".join(line for line in text.split("\n") if "://" in line)  # most of a lock is hashes
    for url in re.findall(r"""\b\w++://[^\s"']+""", lines):
        # What stands before a variable in a login is an account name, which the author chose to write.
        spelled_out = VARIABLE.sub("", USERINFO.sub("", url))
        if secrets_in(url) or tokens_in(url) or current_secrets().are_in(spelled_out):
            raise UsageError(
                f"{file} was not written, because {redact(url)} would put a password or token in it\n"
                "fix: write ${VARIABLE} in its place in the input, and set that variable"
            )


def one_line(text: str, limit: int = 400) -> str:
    """Fit the text on one line. It is redacted first, since a secret that is cut in two is no longer recognised."""
    text = " ".join(redact(text).split())
    if len(text) <= limit:
        return text
    return text[: limit - 3] + "..."


def last_lines(text: str, count: int = 8) -> str:
    """The end of a program's output, which is where it says what went wrong."""
    lines = [line for line in text.splitlines() if line.strip()]
    return "\n".join(map(one_line, lines[-count:]))
