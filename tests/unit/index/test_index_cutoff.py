"""The cut-off: where it comes from, and what the cache keeps for it."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from wheelproof.index.cache import Cache, read_record, write_record
from wheelproof.index.pipconfig import read_pip_config
from wheelproof.index.sources import source_for
from wheelproof.model.errors import UsageError
from wheelproof.model.releases import SDIST, IndexFile
from wheelproof.system.interpreters import detect_host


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


def test_a_record_keeps_what_a_cutoff_needs(tmp_path):
    remote = IndexFile(
        "oak", None, "oak-1.tar.gz", SDIST, source_for("https://index.example"), upload_time="2024-06-01"
    )
    local = IndexFile("oak", None, "oak-1.zip", SDIST, source_for(str(tmp_path)))
    write_record(Cache(tmp_path), "key", [remote, local])
    recalled = read_record(Cache(tmp_path), "key", "oak")
    assert [(file.uploaded, file.source.is_local) for file in recalled] == [(remote.uploaded, False), (None, True)]
