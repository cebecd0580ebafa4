"""`lock-build`: the build lock, and builds that keep to it."""

import pytest

from wheelproof.formats.locks.header import BuildRequirements, read_record, stated_requirements, with_record


def test_the_record_is_read_back():
    record = {"a 1.0": BuildRequirements(("tool<3",), ("b",), is_complete=True), "c 2.0": BuildRequirements()}
    text = with_record("# header\n\ntool==1.0\n", record)
    assert read_record(text) == record
    assert read_record(text.replace("\n", "\r\n")) == record
    assert read_record(text.replace("tool<3", "<<")) == {}


def test_no_table_means_setuptools():
    assert stated_requirements(b"[project]") == ("setuptools>=40.8.0",)


@pytest.mark.parametrize("table", ["", "requires = 'a'", "requires = [1]", "requires = ['a b']"])
def test_an_invalid_table_is_refused(table):
    with pytest.raises(ValueError, match="require"):
        stated_requirements(f"[build-system]\n{table}".encode())
