"""Secrets belong to one run, and to the threads that work for it."""

import threading

import pytest

from wheelproof.system.secrets import keep_secret, known_secrets, one_line, redact, secrets_scope
from wheelproof.system.threads import parallel


def test_a_later_run_starts_with_no_secrets():
    with secrets_scope():
        keep_secret("first-secret")
        assert redact("first-secret") == "****"
    with secrets_scope():
        assert known_secrets() == []
    assert redact("first-secret") == "first-secret"


def test_two_runs_at_once_share_no_secrets():
    both_kept = threading.Barrier(2, timeout=30)

    def run(secret):
        with secrets_scope():
            keep_secret(secret)
            both_kept.wait()
            return known_secrets()

    assert parallel(run, ["first-secret", "second-secret"]) == [["first-secret"], ["second-secret"]]


def test_threads_and_nested_scopes_share_the_secrets_of_their_run():
    with secrets_scope():
        with secrets_scope():
            parallel(keep_secret, ["first-secret", "second-secret"])
        assert known_secrets() == ["second-secret", "first-secret"]


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("short", "a short word", "a short word"),
        ("short", "https://ci:short@index.example/?token=x&a=b", "https://****@index.example/?token=****&a=b"),
        ("pass/word", "pass%2Fword or pass/word", "**** or ****"),
    ],
)
def test_redaction(secret, text, shown):
    with secrets_scope():
        keep_secret(secret)
        assert redact(text) == shown


def test_an_excerpt_is_redacted_before_it_is_cut():
    with secrets_scope():
        keep_secret("a-rather-long-secret")
        assert one_line("a-rather-long-secret\nand more text", limit=12) == "**** and ..."
