"""Why a request failed, in words for the user, and whether another try could help."""

import ssl

import requests

from wheelproof.system.excerpts import one_line

_DEEPEST_CHAIN = 10


class RequestFailed(Exception):
    """Its text is the cause alone. The name of the source is added when it becomes Unavailable."""

    def __init__(self, cause: str, *, retry: bool = False) -> None:
        super().__init__(cause)
        self.retry = retry


class AccessRefused(RequestFailed):
    """A 401 or 403. It is about one page or one login, and no sign that the server is down."""

    def __init__(self, status: int, *, was_login_sent: bool, is_login_asked_for: bool) -> None:
        cause = "the login was refused" if was_login_sent else "a login is needed"
        super().__init__(f"HTTP {status}: {cause}")
        self.status = status
        self.is_anonymous = not was_login_sent and not is_login_asked_for


def timed_out(seconds: float) -> RequestFailed:
    return RequestFailed(f"timed out: the reply was too slow for the deadline of {seconds:g} s", retry=True)


def too_large(limit: int) -> RequestFailed:
    return RequestFailed(f"the reply is larger than the limit of {limit // 2**20} MB")


def explained(error: BaseException, timeout: float) -> RequestFailed:
    """The root cause, from under requests' and urllib3's wrappers."""
    chain = _chain(error)
    root = chain[-1]
    if isinstance(root, TimeoutError):
        return timed_out(timeout)
    if isinstance(root, ssl.SSLCertVerificationError):
        return RequestFailed(f"its certificate is not trusted ({root.verify_message}); set PIP_CERT to your CA bundle")
    if any(type(link).__name__ == "IncompleteRead" for link in chain):
        return RequestFailed("the reply was cut off", retry=True)
    problem = "cannot be reached"
    if isinstance(error, requests.exceptions.ProxyError):
        problem += " through the proxy"
    reason = getattr(root, "strerror", None) or str(root)
    is_malformed = isinstance(error, ValueError)
    return RequestFailed(f"{problem}: {one_line(reason, 160)}", retry=not is_malformed)


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < _DEEPEST_CHAIN:
        deeper = error.__cause__ or error.__context__
        if not deeper:
            break
        chain.append(deeper)
        error = deeper
    return chain
