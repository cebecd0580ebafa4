"""Reading sdists and source trees."""

import contextlib
import io
import subprocess
import tarfile
import zipfile

import pytest
from kit import wheel
from kit.programs import require_git

from wheelproof.dist.archive import open_archive
from wheelproof.dist.sdist import open_sdist
from wheelproof.dist.source_tree import open_source_tree
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Defect
from wheelproof.system.process import Runner


def tar(folder, members):
    """A member is its content, or its type and link."""
    path = folder / "app-1.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name, body in members.items():
            header = tarfile.TarInfo(name)
            if isinstance(body, tuple):
                header.type, header.linkname = body
                body = b""
            header.size = len(body)
            archive.addfile(header, io.BytesIO(body))
    return path


def tree(folder):
    with contextlib.closing(Runner()) as runner:
        return open_source_tree(folder, runner)


def test_a_wheel_and_both_kinds_of_sdist_give_a_file_the_same_path(tmp_path):
    package = wheel("app", files={"app/a.py": "x"})
    (tmp_path / package.filename).write_bytes(package.content)
    with zipfile.ZipFile(tmp_path / "app-1.zip", "w") as archive:
        archive.writestr("app-1/app/a.py", "x")
    built = open_archive(read_wheel(tmp_path / package.filename))
    tarred = open_sdist(tar(tmp_path, {"./app-1/app/a.py": b"x"}))
    for artifact in (built, tarred, open_sdist(tmp_path / "app-1.zip")):
        assert "app/a.py" in artifact.paths
        assert artifact.read("app/a.py") == b"x"
        with pytest.raises(KeyError):
            artifact.read("absent")


def test_links_are_unpacked_as_copies_into_an_empty_folder_only(tmp_path):
    links = {"a/soft": (tarfile.SYMTYPE, "d/f"), "a/hard": (tarfile.LNKTYPE, "a/d/f"), "a/e": (tarfile.SYMTYPE, "d")}
    sdist = open_sdist(tar(tmp_path, {"a/d/f": b"x", "a/dangling": (tarfile.SYMTYPE, "no"), **links}))
    sdist.unpack(tmp_path / "out")
    assert set(sdist.paths) == {"d/f", "soft", "hard", "e/f"}
    unpacked = {path: (tmp_path / "out" / path).read_bytes() for path in tree(tmp_path / "out").paths}
    assert unpacked == dict.fromkeys(sdist.paths, b"x")
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))
    with pytest.raises(UsageError, match="not empty"):
        sdist.unpack(tmp_path / "out")


UNSOUND = {
    "a/../../x escapes": {"a/../../x": b""},
    "C:/x escapes": {"a/C:/x": b""},
    "link a/x escapes": {"a/x": (tarfile.SYMTYPE, "../../y")},
    "one top folder": {"a/x": b"", "b/x": b""},
    "also a file": {"a/x": b"", "a/x/y": b""},
    "pipe": {"a/x": (tarfile.FIFOTYPE, "")},
}


@pytest.mark.parametrize("words", UNSOUND)
def test_an_unsound_sdist_is_refused(tmp_path, words):
    with pytest.raises(Defect, match=words):
        open_sdist(tar(tmp_path, UNSOUND[words]))


def test_a_cut_or_oversized_sdist_is_refused(tmp_path):
    path = tar(tmp_path, {"a/x": b"x"})
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(Defect, match="not a sound sdist"):
        open_sdist(path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a/huge", "")
        archive.getinfo("a/huge").file_size = 2**37
    with pytest.raises(Defect, match="64 GB"):
        open_sdist(tmp_path / "a.zip")


def test_an_sdist_with_a_damaged_member_is_refused(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a/x", "sound")
    path.write_bytes(path.read_bytes().replace(b"sound", b"wrong"))
    with pytest.raises(Defect, match="CRC"):
        open_sdist(path)


def test_a_tree_has_what_git_tracks_or_else_what_is_there(tmp_path):
    (tmp_path / "env").mkdir()
    for name in ("kept", "deleted", "loose", "env/pyvenv.cfg"):
        (tmp_path / name).touch()
    assert tree(tmp_path).paths == {"kept", "deleted", "loose"}
    require_git()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "add", "kept", "deleted"], cwd=tmp_path, check=True)
    (tmp_path / "deleted").unlink()
    assert tree(tmp_path).paths == {"kept"}
