"""The files that `prove` takes from a folder, and those that it keeps in one."""

import pytest

from wheelproof.dist.folders import distribution_paths, keep_files
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.system.files import file_digest


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_a_folder_gives_its_distributions_once(tmp_path):
    for name in ("demo-1.0.tar.gz", "demo-1.0.tar.gz.asc", "docs.zip", "demo-1.0-py3-none-any.whl"):
        write(tmp_path / name, b"")
    found = distribution_paths([tmp_path, tmp_path / "demo*"])
    assert [path.name for path in found] == ["demo-1.0-py3-none-any.whl", "demo-1.0.tar.gz"]


def test_keeping_files_where_they_are_names_the_others(tmp_path):
    proved = write(tmp_path / "demo-1.0.tar.gz", b"new")
    older = write(tmp_path / "demo-0.9.tar.gz", b"old")
    assert keep_files({proved: file_digest(proved)}, tmp_path) == [older]
    assert proved.read_bytes() == b"new"


def test_a_taken_name_keeps_nothing_and_loses_nothing(tmp_path):
    paths = [write(tmp_path / name, b"new") for name in ("a-1.tar.gz", "b-1.tar.gz")]
    taken = write(tmp_path / "out" / "b-1.tar.gz", b"old")
    with pytest.raises(UsageError, match="differs"):
        keep_files({path: file_digest(path) for path in paths}, taken.parent)
    assert list(taken.parent.iterdir()) == [taken]
    assert taken.read_bytes() == b"old"


def test_a_file_that_changed_is_not_kept(tmp_path):
    path = write(tmp_path / "a-1.tar.gz", b"proved")
    digests = {path: file_digest(path)}
    path.write_bytes(b"changed")
    with pytest.raises(Unavailable, match="changed"):
        keep_files(digests, tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
