"""Retrying, and explaining failures. Nothing here opens a connection."""

import email.utils
import threading
import time
from http.client import IncompleteRead

import pytest
import requests

from wheelproof.index.transport import RequestFailed, Retrier, request_failure


@pytest.mark.parametrize(
    ("error", "cause", "message", "retry"),
    [
        (requests.ConnectionError(), TimeoutError(), "deadline of 5 s", True),
        (requests.ConnectionError(), IncompleteRead(b""), "the reply was cut off", True),
        (requests.ConnectionError(), OSError(1, "refused"), "cannot be reached: refused", True),
        (requests.exceptions.ProxyError(), OSError("refused"), "through the proxy: refused", True),
        (requests.exceptions.InvalidURL("no host"), None, "cannot be reached: no host", False),
    ],
)
def test_a_failure_is_explained_by_its_root_cause(error, cause, message, retry):
    error.__cause__ = cause
    failure = request_failure(error, timeout=5)
    assert str(failure).endswith(message)
    assert failure.retry == retry


def retrier(retries=0):
    return Retrier(retries, threading.Semaphore(), threading.Event())


@pytest.mark.parametrize(
    ("status", "header", "retry"),
    [(400, "", False), (408, "", True), (429, "60", True), (429, "61", False), (503, "soon", True)],
)
def test_only_a_temporary_refusal_is_retried(status, header, retry):
    assert retrier().note_refusal(status, header).retry == retry


def test_retry_after_can_be_a_date():
    tomorrow = email.utils.formatdate(time.time() + 86400, usegmt=True)
    assert "asks for a wait" in str(retrier().note_refusal(503, tomorrow))


@pytest.mark.parametrize(("retry", "runs", "tries"), [(True, 1, 2), (False, 1, 1), (False, 20, 12)])
def test_tries_are_bounded_for_a_request_and_for_a_server(retry, runs, tries):
    failures = []

    def attempt():
        failures.append(RequestFailed("down", retry=retry))
        raise failures[-1]

    server = retrier(retries=1)
    for _ in range(runs):
        with pytest.raises(RequestFailed, match="down"):
            server.run(attempt)
    assert len(failures) == tries
