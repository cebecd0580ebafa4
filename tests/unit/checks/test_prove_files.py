"""The files that `prove` takes, builds, compares and keeps."""

import io
import tarfile

import pytest
from kit import wheel

from wheelproof.dist.archive import open_archive
from wheelproof.dist.folders import distribution_paths, keep_files
from wheelproof.dist.sdist import open_sdist
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.locks.diff import differences
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.targets import Target
from wheelproof.project.build_failures import doubt_about
from wheelproof.system.files import file_digest
from wheelproof.system.interpreters import detect_host

LINUX = "cp311-cp311-manylinux_2_28_x86_64"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def archive_of(folder, package):
    return open_archive(read_wheel(write(folder / package.filename, package.content)), scan=False)


def sdist_of(folder, *paths):
    with tarfile.open(folder / "demo-1.0.tar.gz", "w:gz") as archive:
        for path in paths:
            archive.addfile(tarfile.TarInfo(f"demo-1.0/{path}"), io.BytesIO())
    return open_sdist(folder / "demo-1.0.tar.gz")


def compared(folder, built, released, sources=("demo/__init__.py",)):
    ours = archive_of(folder / "built", built)
    theirs = archive_of(folder / "released", released)
    found = differences(ours, [theirs], sdist_of(folder, *sources), Target.parse("3.11 manylinux_2_28_x86_64"))
    return [difference.severity for difference in found]


def test_a_folder_gives_its_distributions_once(tmp_path):
    for name in ("demo-1.0.tar.gz", "demo-1.0.tar.gz.asc", "docs.zip", "demo-1.0-py3-none-any.whl"):
        write(tmp_path / name, b"")
    found = distribution_paths([tmp_path, tmp_path / "demo*"])
    assert [path.name for path in found] == ["demo-1.0-py3-none-any.whl", "demo-1.0.tar.gz"]


def test_repair_and_generated_versions_are_no_difference(tmp_path):
    built = wheel("demo", files={"demo/c.abi3.so": "a", "demo/_version.py": "1"}, tag="cp311-cp311-linux_x86_64")
    files = {"demo/c.cpython-311-x86_64-linux-gnu.so": "b", "demo/_version.py": "2", "demo.libs/libz.so.1": ""}
    assert compared(tmp_path, built, wheel("demo", files=files, tag=LINUX), ["demo/_version.py"]) == []


@pytest.mark.parametrize(
    "built, severities",
    [
        (wheel("demo", files={}), ["error"]),
        (wheel("demo", files={"demo/__init__.py": "other", "demo/more.py": ""}), ["warning", "warning"]),
        (wheel("demo", needs=["oak"]), ["error"]),
        (wheel("demo", needs=["oak; sys_platform == 'win32'"]), ["error"]),
        (wheel("demo", "1.0.0", files={"demo/__init__.py": "version = '1.0'\r\n"}), []),
    ],
)
def test_what_a_rebuilt_wheel_changes(tmp_path, built, severities):
    assert compared(tmp_path, built, wheel("demo")) == severities


@pytest.mark.parametrize("source, severity", [("demo/c.c", "warning"), ("setup.py", "error")])
def test_a_lacking_extension_is_an_error_only_without_sources(tmp_path, source, severity):
    released = wheel("demo", files={"demo/c.abi3.so": ""}, tag=LINUX)
    assert compared(tmp_path, wheel("demo", files={}), released, [source]) == [severity]


@pytest.mark.parametrize(
    "output, is_doubted",
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'README'", False),
        ("cc1: fatal error: demo/d.c: No such file or directory", False),
        ("c.c:1:10: fatal error: own.h: No such file or directory", False),
        ("c.c:1:10: fatal error: yaml.h: No such file or directory", True),
        ("error: [Errno 2] No such file or directory: 'pg_config'", True),
    ],
)
def test_whose_fault_a_failed_native_build_is(tmp_path, output, is_doubted):
    native = archive_of(tmp_path, wheel("demo", tag=LINUX)).wheel
    doubt = doubt_about(sdist_of(tmp_path, "demo/c.c"), output, detect_host(), [native], known=["demo/own.h"])
    assert bool(doubt) == is_doubted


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
