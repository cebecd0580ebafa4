"""`export` keeps what the lock says or writes nothing, and what a pylock states is checked."""

import os
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import sdist, wheel
from packaging.version import Version

from wheelproof.commands.export import export
from wheelproof.formats.locks import read_lock
from wheelproof.formats.requirements import Reader
from wheelproof.locks import export as exporting
from wheelproof.locks.closure import Evidence
from wheelproof.locks.listed_files import check_listed
from wheelproof.model.findings import Place
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin
from wheelproof.model.pins import Pin
from wheelproof.model.targets import Platform, Python, Target
from wheelproof.pipeline.session import opened
from wheelproof.project.settings import load_settings

WINDOWS_PIN = Pin("a", Version("1"), marker='sys_platform == "win32"', place=Place("old.txt", 7))
COMMIT = "c" * 40
OUTPUT = Path("out/pylock.toml")
LINUX = "py3-none-manylinux_2_17_x86_64"


def test_lines_that_differ_in_extras_are_exported_once():
    pins = [WINDOWS_PIN, replace(WINDOWS_PIN, extras=frozenset("x")), Pin("b", None)]
    assert [pin.name for pin in exporting.distinct_pins(pins)] == ["a", "b"]


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    for name in os.environ.keys() - project.env.keys():
        monkeypatch.delenv(name)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project.root)


def hashed(*packages):
    return "".join(f" --hash=sha256:{package.digest('sha256')}" for package in packages)


def exported(text, name="pins.txt"):
    OUTPUT.unlink(missing_ok=True)
    Path(name).write_text(text)
    return export(load_settings(Path.cwd(), {}), Path(name), OUTPUT)


def read(path):
    return read_lock(Path(path), Reader(Path.cwd()))


def meaning(pin):
    match pin.origin:
        case GitOrigin():
            source = pin.origin.url, pin.origin.revision, pin.origin.subdirectory
        case FolderOrigin():
            source = pin.origin.path, pin.origin.is_editable
        case ArchiveOrigin():
            source = pin.origin.url
        case _:
            source = None
    return pin.name, pin.version, pin.hashes, pin.marker, source


def test_export_loses_nothing_that_the_reader_saw(index):
    lines = {}
    for name in ("oak", "elm", "fir"):
        pure, source, plain, local = index.publish(
            wheel(name), sdist(name), wheel(name, "2.0", tag="py3-none-win_amd64"), wheel(name, "2.0+cpu", tag=LINUX)
        )
        lines[name] = [
            f"{name}==1.0 MARKER{hashed(pure, source)}",
            f"{name}[cli]==1.0 MARKER{hashed(source)}",
            f"{name}==2.0 MARKER{hashed(plain, local)}",
            f"{name}==2.0+cpu MARKER{hashed(local)}",
            f"{name} @ {index.file_url(source)}#subdirectory=lib MARKER{hashed(source)}",
            f"{name} @ git+https://git.example/{name}@{COMMIT}#subdirectory=lib MARKER",
            f"{name} @ git+ssh://git@git.example/{name}@{COMMIT} MARKER",
            f"{name} @ file:trees/{name} MARKER",
            f"-e ./trees/{name}#egg={name}",
        ]
    markers = st.sampled_from(["", "; os_name == 'nt'", "; python_version < '3.12' or os_name == 'posix'"])

    @settings(max_examples=35)
    @given(st.tuples(*(st.tuples(st.sampled_from(choices), markers) for choices in lines.values())))
    def check(chosen):
        report = exported("\n".join(line.replace("MARKER", marker) for line, marker in chosen))
        assert report.exit_code == 0, report
        assert list(map(meaning, read(OUTPUT).pins)) == list(map(meaning, read("pins.txt").pins))
        first = OUTPUT.read_text()
        assert exported(first, "out/pylock.first.toml").exit_code == 0
        assert OUTPUT.read_text() == first

    check()


def test_a_pylock_keeps_its_scope_and_the_versions_of_its_source_trees():
    text = f"""
        lock-version = "1.0"
        created-by = "wheelproof"
        requires-python = ">=3.9"
        environments = ['os_name == "posix"']
        extras = ["cli"]
        [[packages]]
        name = "oak"
        version = "1.0"
        marker = '"cli" in extras'
        requires-python = ">=3.10"
        vcs = {{ type = "git", url = "https://git.example/oak", commit-id = "{COMMIT}" }}
        """
    assert exported(text, "pylock.toml").exit_code == 0
    assert tomllib.loads(OUTPUT.read_text()) == tomllib.loads(text)


def test_the_index_is_kept_and_repeated_lines_are_one_package(index):
    oak = index.publish(wheel("oak"))
    exported(f"oak==1.0 ; os_name == 'nt'{hashed(oak)}\noak[cli]==1.0{hashed(oak)}")
    [package] = tomllib.loads(OUTPUT.read_text())["packages"]
    assert package["index"] == index.url and "marker" not in package


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("oak @ git+https://git.example/oak@main", "not pinned to a commit"),
        (f"-e git+https://git.example/oak@{COMMIT}#egg=oak", "editable"),
        ("-e .", "gives it a name"),
        ("oak>=1", "one exact version"),
        ("oak==1.0 HASHES", "1.0 and 1.0+cpu"),
        ("oak==1.0 HASHES\noak==2.0 HASHES", "pinned beside"),
        (f"oak @ git+https://git.example/${{ANY}}/oak@{COMMIT}", "holds a token"),
        (f"oak @ git+https://git.example/${{UNSET}}/oak@{COMMIT}", "is not set"),
    ],
)
def test_what_cannot_be_kept_is_an_error(text, words, index, monkeypatch):
    monkeypatch.setenv("ANY", "opensesame")
    files = index.publish(wheel("oak"), wheel("oak", "1.0+cpu"))
    report = exported(text.replace("HASHES", hashed(*files)))
    [finding] = report.findings
    assert words in finding.message
    assert report.exit_code == 1 and not OUTPUT.exists()


@pytest.mark.parametrize("installer", [["pip", "install"], ["uv", "pip", "install", "--python", sys.executable]])
def test_installers_take_what_export_writes(installer, index, project):
    oak = index.publish(wheel("oak"))
    elms = index.publish(wheel("elm", "2.0+cpu", tag="py3-none-win32"), wheel("elm", "2.0"))
    fir = wheel("fir")
    exported(f"oak==1.0{hashed(oak)}\nelm==2.0{hashed(*elms)}\n./{project.put(fir)}{hashed(fir)}")
    outcome = project.call(sys.executable, "-m", *installer, "--no-cache-dir", "--target", "site", "-r", str(OUTPUT))
    assert outcome.exit == 0, outcome
    assert {path.parent.name for path in Path("site").glob("*/__init__.py")} == {"oak", "elm", "fir"}


@pytest.mark.parametrize(
    ("key", "size", "folder", "deep", "codes"),
    [
        ("", 0, "files/oak", True, []),
        ("", 0, "mirror", True, []),
        ("requires-python = '>=4'", 0, "files/oak", False, ["python-excluded"]),
        ("", 1, "files/oak", False, ["hash-mismatch"]),
        ("", 1, "mirror", True, ["hash-mismatch"]),
        ("", 0, "gone", False, ["not-found"]),
        ("", 0, "mirror", False, []),
        ("", 0, "other", False, ["hash-mismatch"]),
        ("", 0, "gone", True, ["not-found"]),
        ("", 0, "other", True, ["hash-mismatch"]),
        ("", 0, "page", True, ["outage"]),
    ],
)
def test_what_a_pylock_states_is_checked(key, size, folder, deep, codes, index):
    oak = index.publish(wheel("oak"))
    index.documents[f"/mirror/{oak.filename}"] = oak.content
    index.documents[f"/other/{oak.filename}"] = wheel("oak", needs=["elm"]).content
    index.documents[f"/page/{oak.filename}"] = b"<html>Sign in</html>"
    Path("pylock.toml").write_text(f"""
        lock-version = "1.0"
        created-by = "hand"
        [[packages]]
        name = "oak"
        {key}
        [[packages.wheels]]
        url = "{index.origin}/{folder}/{oak.filename}"
        size = {len(oak.content) + size}
        hashes.sha256 = "{oak.digest("sha256")}"
        """)
    [pin] = read("pylock.toml").pins
    with opened("verify", load_settings(Path.cwd(), {})) as session:
        pool = session.indexes.pool()
        release = pool.release(pin)
        evidence = Evidence(pin, release, release.files[0])
        result = check_listed(pool, [evidence], Target(Python(11), Platform.parse("linux")), deep=deep)
    assert [finding.code for finding in result.findings] + ["outage" for _ in result.unreached] == codes
