"""Parsing pages, and a project's files by version."""

import json

import msgspec
import pytest
from packaging.version import Version

from wheelproof.index.audit import parse_advisories
from wheelproof.index.listings import Link, Listing, local_listing, parse_listing
from wheelproof.index.pages import Page, ProjectPages, digests
from wheelproof.model.errors import Unavailable
from wheelproof.model.releases import Advisory, IndexSource

BASE = "https://index.example/simple/oak/"
MAIN = IndexSource("https://index.example/simple", "main")
EXTRA = IndexSource("https://extra.example/simple", "extra")
FOLDER = IndexSource("file:///wheels", "folder", is_flat=True)
WHEEL = "oak-1.0-py3-none-any.whl"
SDIST = "oak-1.0.tar.gz"
LINK = f'<a href="{WHEEL}">{WHEEL}</a>'
ONE = Version("1.0")
DIGITS = "ab" * 32


def parsed(text, source=MAIN, **keywords):
    return parse_listing(text.encode(), BASE, source, "oak", **keywords)


def entry(filename=WHEEL, **hashes):
    return {"filename": filename, "url": filename, "hashes": hashes}


def page(source, *entries):
    return Page("oak", source, Listing(BASE, msgspec.convert(entries, list[Link])))


@pytest.mark.parametrize(
    ("text", "is_whole", "cause"),
    [
        (LINK + '<a href="oak', True, "page was cut off"),
        (LINK + '<a href="x">oak', True, "page was cut off"),
        ("<html>" + LINK, False, "page was cut off"),
        (LINK + "more", False, "page was cut off"),
        ("", True, "login or error page"),
        ("<html>Try later</html>", True, "login or error page"),
        ("<html>Links for oak <form></form></html>", True, "login or error page"),
        ('{"files": [', True, "not the simple API's JSON"),
        ("[]", True, "not the simple API's JSON"),
        ('{"files": {}}', True, "not the simple API's JSON"),
        ('{"files": [{"filename": "a", "url": 1}]}', True, "not the simple API's JSON"),
        ('{"files": [], "meta": {"api-version": "2.0"}}', True, "other than 1"),
    ],
)
def test_what_is_not_a_page_is_refused(text, is_whole, cause):
    with pytest.raises(Unavailable, match=cause):
        parsed(text, is_whole=is_whole)


@pytest.mark.parametrize(
    ("text", "source", "filenames"),
    [
        (LINK, MAIN, [WHEEL]),
        (LINK, FOLDER, [WHEEL]),
        (f"<!-- {LINK} --><a name='top'></a><A HREF={SDIST}?x=1></A>", MAIN, [SDIST]),
        ("<html><body></body></html>", MAIN, []),
        ("<html>Links for oak</html>", MAIN, []),
        ('\ufeff {"files": []}', MAIN, []),
    ],
)
def test_a_page_lists_its_links(text, source, filenames):
    listing = parsed(text, source, is_whole=False)
    assert [link.filename for link in listing.entries] == filenames


def test_html_can_state_a_base_and_a_status():
    listing = parsed('<base href="/files/"><meta name="pypi:project-status" content="archived">' + LINK)
    assert listing.base == "https://index.example/files/"
    assert listing.status == "archived"


@pytest.mark.parametrize(
    ("attribute", "field", "expected"),
    [
        ("", "hashes", {f"sha256:{DIGITS}"}),
        ("", "yanked", None),
        ("data-yanked", "yanked", ""),
        ('data-yanked="broken"', "yanked", "broken"),
        ('data-requires-python="&gt;=3.9"', "requires_python", ">=3.9"),
        ('data-core-metadata="false"', "metadata_hash", None),
        ('data-core-metadata="true"', "metadata_hash", ""),
        (f'data-dist-info-metadata="sha256={DIGITS}"', "metadata_hash", DIGITS),
    ],
)
def test_a_links_attributes_describe_the_file(attribute, field, expected):
    listing = parsed(f'<a href="{WHEEL}#sha256={DIGITS}" {attribute}></a>')
    (file,) = Page("oak", MAIN, listing).files(ONE)
    assert getattr(file, field) == expected


def test_json_describes_the_file():
    text = json.dumps({"files": [{**entry(), "yanked": True, "size": 7}]})
    (file,) = Page("oak", MAIN, parsed(text)).files(ONE)
    assert file.yanked == ""
    assert file.size == 7
    assert file.url == BASE + WHEEL


def test_malformed_hashes_are_ignored():
    assert digests(None) == set()
    assert digests({"SHA256": "AB", "md5": "a b"}) == {"sha256:ab"}


def test_files_are_grouped_by_version():
    names = [WHEEL, "oak-1.0-py2-none-any.whl", "oak-1.0-1.tar.gz", "oak-bad-py3-none-any.whl", "fir-1.0.zip"]
    project = ProjectPages([page(MAIN, *map(entry, names))])
    assert project.versions == [Version("1.0.post1"), ONE]
    assert [file.filename for file in project.files(ONE)] == names[:2]


@pytest.mark.parametrize(("second", "preferred"), [(EXTRA, MAIN), (FOLDER, FOLDER)])
def test_a_file_on_two_sources_comes_once_with_the_yank_of_either(second, preferred):
    listed = entry(sha256="aa")
    project = ProjectPages([page(MAIN, listed), page(second, {**listed, "yanked": "broken"})])
    (file,) = project.files(ONE)
    assert file.source == preferred
    assert file.yanked == "broken"


@pytest.mark.parametrize(
    ("source", "listed", "rivals"),
    [
        (EXTRA, entry(sha256="aa"), ()),
        (EXTRA, entry(md5="bb"), ()),
        (EXTRA, entry(sha256="bb"), ("main", "extra")),
        (EXTRA, entry("oak-9.tar.gz"), ("main", "extra")),
        (FOLDER, entry("oak-9.tar.gz"), ()),
    ],
)
def test_only_an_index_that_is_no_mirror_is_a_rival(source, listed, rivals):
    largest = page(MAIN, entry(sha256="aa"), entry(SDIST))
    assert ProjectPages([page(source, listed), largest]).rivals() == rivals


@pytest.mark.parametrize(("is_flat", "filename"), [(False, WHEEL), (True, "index.html")])
def test_only_an_index_reads_a_folders_page(tmp_path, is_flat, filename):
    (tmp_path / "index.html").write_text(LINK)
    source = IndexSource(tmp_path.as_uri(), "local", is_flat=is_flat)
    (listed,) = local_listing(source.url, source, "oak").entries
    assert listed.filename == filename
    assert local_listing(f"{source.url}/fir/", source, "fir") is None


def test_withdrawn_advisories_are_left_out():
    entries = [{"id": "A", "details": "bad", "fixed_in": ["2"]}, {"id": "B", "withdrawn": "2020"}]
    body = json.dumps({"vulnerabilities": entries}).encode()
    assert parse_advisories(body) == [Advisory("A", "bad", (), ("2",))]


@pytest.mark.parametrize("body", [b"", b"{}", b'{"vulnerabilities": [1]}'])
def test_another_reply_is_not_an_empty_list_of_advisories(body):
    assert parse_advisories(body) is None
