"""Which variables are secret, and refusing to write one."""

import pytest

from wheelproof.formats.lines import expand
from wheelproof.model.errors import UsageError
from wheelproof.system.secrets import holds_secret, keep_secret, redact, refuse_secrets, secrets_scope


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
