"""Indexes as they really are: dialects, logins, outages, and the cache."""

import os
import sys

import pytest

from wheelproof.index.pipconfig import read_pip_config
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
