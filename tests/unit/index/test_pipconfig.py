"""pip's settings are read as pip reads them."""

import os
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from wheelproof.index.pipconfig import read_pip_config
from wheelproof.model.errors import UsageError
from wheelproof.system.interpreters import detect_host


@pytest.mark.skipif(sys.platform != "linux", reason="uses the XDG folders")
def test_settings_are_those_that_pip_ends_up_with(project, monkeypatch):
    project.write(
        "site/pip/pip.conf", "[global]\nindex-url = https://a.index.example\nproxy = http://p.index.example\n"
    )
    project.write("user/pip/pip.conf", "[install]\nindex_url = https://b.index.example\n[global]\ncert = one.pem\n")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    folders = {"XDG_CONFIG_DIRS": project.root / "site", "XDG_CONFIG_HOME": project.root / "user"}
    for name, value in {**folders, "PIP_CERT": "two.pem", "PIP_EXTRA_INDEX_URL": "file:///c\nfile:///d"}.items():
        monkeypatch.setenv(name, str(value))
    from pip._internal.commands import create_command

    theirs, ours = create_command("install").parse_args([])[0], read_pip_config(detect_host())
    assert (ours.index_url, ours.cert, ours.proxy) == (theirs.index_url, theirs.cert, theirs.proxy)
    assert list(ours.extra_index_urls) == theirs.extra_index_urls == ["file:///c", "file:///d"]


def pips_cutoff(monkeypatch, text):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_UPLOADED_PRIOR_TO", text)
    return read_pip_config(detect_host()).uploaded_prior_to


def test_pips_cutoff_is_a_date_or_a_number_of_days(monkeypatch):
    assert pips_cutoff(monkeypatch, "2024-06-01T02:00:00+02:00") == datetime(2024, 6, 1, tzinfo=UTC)
    assert pips_cutoff(monkeypatch, "2024-06-01") == datetime(2024, 6, 1).astimezone()
    cutoff = pips_cutoff(monkeypatch, "P7D")
    assert (datetime.now(UTC) - cutoff) // timedelta(days=1) == 7


@pytest.mark.parametrize("text", ["7d", "P1W", "P99999999999D"])
def test_a_cutoff_that_pip_refuses_is_refused(monkeypatch, text):
    with pytest.raises(UsageError, match="uploaded-prior-to"):
        pips_cutoff(monkeypatch, text)


def test_on_macos_xdg_config_home_does_not_move_pips_settings(tmp_path, monkeypatch):
    for name in ("PIP_CONFIG_FILE", "PIP_CLIENT_CERT", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for folder, value in {"Library/Application Support/pip": "right", "pip": "wrong"}.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "pip.conf").write_text(f"[global]\nclient-cert = {value}\n")
    pip = read_pip_config(replace(detect_host(), sys_platform="darwin"))
    assert pip.client_cert == "right"
    assert pip.uses_native_trust
