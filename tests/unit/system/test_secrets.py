"""What is secret, for which run and threads, and refusing to write it."""

import threading

import pytest

from wheelproof.formats.lines import expand
from wheelproof.model.errors import UsageError
from wheelproof.system.secrets import (
    holds_secret,
    keep_secret,
    known_secrets,
    one_line,
    redact,
    refuse_secrets,
    secrets_scope,
)
from wheelproof.system.threads import parallel


@pytest.mark.parametrize("secret", ["opensesame", "t0ps3cr3t99"])
@pytest.mark.parametrize(
    "line",
    [
        "https://ci:${X}@index.example/simple",
        "https://${X}@index.example/simple",
        "https://index.example/${X}/simple",
        "https://index.example/t-${X}/simple",
        "oak @ https://index.example/oak.zip?a=b&c=${X}",
        "${ROOT}/${X}/simple",
    ],
)
def test_a_variable_in_a_url_is_secret_under_any_name(line, secret, monkeypatch):
    monkeypatch.setenv("X", secret)
    monkeypatch.setenv("ROOT", "https://index.example")
    with secrets_scope():
        expanded = expand(line)
        assert secret in expanded and secret not in redact(expanded)
        assert holds_secret(expanded)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("https://${X}/simple", "index2.example"),
        ("${X}", "https://index.example/packages/simple"),
        ("https://index.example/oak-${X}.zip", "1.20.3rc1"),
        ("file:///${X}/oak.zip", "wheels2024"),
    ],
)
def test_a_host_a_version_and_a_folder_are_not(line, value, monkeypatch):
    monkeypatch.setenv("X", value)
    with secrets_scope():
        assert not holds_secret(expand(line))


def test_a_token_inside_a_whole_url_is_found(monkeypatch):
    monkeypatch.setenv("X", "https://index.example/t0ps3cr3t99/simple")
    with secrets_scope():
        assert redact(expand("${X}")) == "https://index.example/****/simple"


def test_an_ordinary_word_is_masked_only_in_urls(monkeypatch):
    monkeypatch.setenv("X", "nightly")
    with secrets_scope():
        url = expand("https://index.example/${X}/simple")
        assert redact(f"nightly is not on {url}") == "nightly is not on https://index.example/****/simple"


@pytest.mark.parametrize("rest", ["ci:pw@index.example", "index.example/?token=x", "index.example/known-secret/"])
def test_a_file_with_a_secret_is_refused(rest):
    with secrets_scope():
        keep_secret("known-secret")
        refuse_secrets("-i https://ci:${TOKEN}@index.example/?key=${KEY}\n", "pins.txt")
        with pytest.raises(UsageError, match=r"pins\.txt was not written"):
            refuse_secrets(f"-i https://{rest}\n", "pins.txt")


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
