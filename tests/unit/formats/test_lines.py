"""What each kind of line in a requirements file is read as."""

from pathlib import Path

import pytest

from wheelproof.formats.lines import unhashable_problems
from wheelproof.formats.requirements import Reader, with_tree_origin
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin
from wheelproof.model.pins import parse_requirement

DIGEST = "sha256:" + "0a" * 32
REPOSITORY = "git+https://git.example/oak"


def read(text, folder=Path(), **options):
    return Reader(folder, **options).read(folder / "main.in", text.encode())


@pytest.mark.parametrize(
    ("text", "name", "url", "revision", "subdirectory"),
    [
        (REPOSITORY, "", REPOSITORY, None, None),
        (f"Oak[x] @ {REPOSITORY}@v1 ; os_name == 'nt'", "oak", REPOSITORY, "v1", None),
        (f"{REPOSITORY}@fix/a#egg=oak&subdirectory=lib", "oak", REPOSITORY, "fix/a", "lib"),
        ("git+ssh://git@git.example/oak", "", "git+ssh://git@git.example/oak", None, None),
        ("git+ssh://git@git.example/oak@v1", "", "git+ssh://git@git.example/oak", "v1", None),
        ("git+file:///oak@v1", "", "git+file:///oak", "v1", None),
    ],
)
def test_a_repository_is_taken_apart(text, name, url, revision, subdirectory):
    [entry] = read(text).entries
    origin = entry.requirement.origin
    assert entry.requirement.name == name
    assert origin == GitOrigin(url, origin.written, revision, subdirectory)


@pytest.mark.parametrize(
    ("text", "written", "is_editable"),
    [
        ("./oak", "./oak", False),
        ("oak @ ./oak", "./oak", False),
        ("-e ./oak[x]", "./oak", True),
        ("-e oak", "oak", True),
    ],
)
def test_a_folder_is_relative_to_the_base(tmp_path, text, written, is_editable):
    [entry] = read(text, tmp_path).entries
    assert entry.requirement.origin == FolderOrigin(str(tmp_path / "oak"), written, is_editable)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("-e .", "an editable requirement"),
        ("-e file://[", "an editable requirement"),
        (f"-e {REPOSITORY}", "an editable requirement"),
        (REPOSITORY, "a version control URL"),
        ("./oak", "a folder"),
    ],
)
def test_a_source_tree_is_read_but_cannot_be_hashed(text, kind):
    parsed = read(f"elm==1\n{text}")
    [problem] = unhashable_problems(parsed.entries)
    assert parsed.problems == []
    assert (problem.line, problem.message) == (2, f"{text} is {kind}, which cannot be hashed")


@pytest.mark.parametrize("form", ["oak @ {}", "-e {}"])
def test_the_spelling_keeps_its_variables(monkeypatch, form):
    monkeypatch.setenv("BRANCH", "next")
    written = REPOSITORY + "@${BRANCH}"
    [entry] = read(form.format(written)).entries
    assert (entry.requirement.origin.revision, entry.requirement.origin.written) == ("next", written)


@pytest.mark.parametrize(
    ("url", "options", "hashes"),
    [
        ("https://files.example/oak-1.tar.gz", "", set()),
        ("https://files.example/a.zip#egg=oak&sha256=" + "0a" * 32, "", {DIGEST}),
        ("https://files.example/oak-1.zip#sha256=0a", f" --hash={DIGEST}", {DIGEST}),
    ],
)
def test_an_archive_gives_its_name_and_perhaps_its_hash(url, options, hashes):
    [entry] = read(url + options).entries
    assert (entry.requirement.name, entry.requirement.origin) == ("oak", ArchiveOrigin(url, url))
    assert entry.hashes == hashes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("https://files.example/a.zip", "does not say which package"),
        ("-r a.txt -c b.txt", "follows one -r or -c"),
        ("-r https://files.example/a.txt", "does not fetch"),
        ("-r file://[", "not a valid URL"),
        ("-f file://[", "not a valid URL"),
        (f"--hash={DIGEST}", "cut off by"),
        (f"oak==1\n./elm\n--hash={DIGEST}", "cut off from oak"),
    ],
)
def test_a_refused_line_says_why(text, words):
    [problem] = read(text).problems
    assert words in problem.message


def test_a_remote_include_is_relative_to_its_parent():
    pages = {"https://files.example/a/one.txt": b"-c two.txt", "https://files.example/a/two.txt": b"oak<2"}
    [entry] = read("-r https://files.example/a/one.txt", fetch=pages.__getitem__).entries
    assert (entry.file, entry.is_constraint) == ("https://files.example/a/two.txt", True)


def test_a_deferred_include_is_listed_once(tmp_path):
    parsed = read("-c other.txt\n-c other.txt", tmp_path, defer=lambda path: True)
    assert parsed.deferred == [(tmp_path / "other.txt", True)]


def test_a_dependency_on_an_invalid_file_url_is_a_folder_that_is_not_there(tmp_path):
    requirement = with_tree_origin(parse_requirement("oak @ file://[lib"), tmp_path)
    assert requirement.origin == FolderOrigin("file://[lib", "file://[lib")
