"""What may reach git, and what may reach a companion."""

from pathlib import Path

import pytest

from wheelproof.formats.locks.vcs import asked_of, git_pin, read_vcs_lock, write_vcs_lock
from wheelproof.formats.requirements import Reader, repository
from wheelproof.model.origins import request_of, why_refused

COMMIT = "a" * 40
URL = "git+https://git.example/oak"


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (f"{URL}@--help", "revision"),
        (f"{URL}@%2Dx", "revision"),
        (f"{URL}@a..b", "revision"),
        (f"{URL}#subdirectory=a/../..", "subdirectory"),
        (f"{URL}#subdirectory=%2E%2E", "subdirectory"),
        (f"{URL}#subdirectory=/lib", "subdirectory"),
        ("git+ext::helper", "must start"),
        ("git+fd://3/x", "must start"),
        ("git+ssh://-option/oak", "host"),
        ("git+ssh://%2Doption/oak", "host"),
        (f"{URL}%0A", "control"),
        ("hg+https://hg.example/oak", "only version control"),
    ],
)
def test_an_unsafe_origin_is_refused(text, word):
    assert word in why_refused(repository(text, text))


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("git+https://me:hunter22@git.example/oak@v1", None, URL),
        ("git+https://token@git.example/oak@feature/x", None, URL),
        ("git+ssh://git@git.example/oak@v1", None, "git+ssh://git@git.example/oak"),
        ("git+https://hunter22@git.example/oak@v1", "git+https://${TOKEN}@git.example/oak@v1", "git+https://${TOKEN}@"),
    ],
)
def test_a_companion_has_no_login_and_reads_back(monkeypatch, text, written, expected):
    monkeypatch.setenv("TOKEN", "hunter22")
    origin = repository(text, written or text)
    assert why_refused(origin) is None
    path = Path("a.vcs.txt")
    content = write_vcs_lock([git_pin("oak", origin, COMMIT)], path)
    assert f"oak @ {expected}" in content
    assert "hunter22" not in content
    [pin] = read_vcs_lock(path, content.encode(), Reader(Path())).pins
    assert asked_of(pin) == request_of(origin)
