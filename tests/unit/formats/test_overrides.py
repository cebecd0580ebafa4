"""Overrides, exclusions, kept extras, and inputs that are left out."""

from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.formats.locks.requirements import write_lock
from wheelproof.formats.requirements import Reader


def test_a_stored_lock_of_format_2_opens_whole():
    path = Path(__file__).parents[1] / "stored/lock-2.txt"
    lock = read_lock(path, Reader(path.parent))
    assert [str(override) for override in lock.overrides.replacements] == ["elm>=2"]
    assert lock.overrides.excluded == {"fir", "yew"} and lock.header.keeps_extras
    assert write_lock(lock) == path.read_text()
