"""Each rule of what PyPI and twine refuse, on real archives."""

import io
import tarfile
import zipfile

import pytest
from kit import wheel
from packaging.version import Version

from wheelproof.checks.upload import rules
from wheelproof.checks.upload.rules import PYPI, STRICT_TWINE, refusals, sdist_upload, wheel_upload
from wheelproof.dist.archive import open_archive
from wheelproof.dist.sdist import open_sdist
from wheelproof.formats.wheelfile import read_wheel

INFO = "demo-1.0.dist-info"
RST = "text/x-rst"


def metadata(*headers, spec="2.4", version="1.0", content_type="text/markdown", body="A demo."):
    lines = [f"Metadata-Version: {spec}", "Name: demo", f"Version: {version}", *headers]
    if content_type:
        lines.append(f"Description-Content-Type: {content_type}")
    return "\n".join([*lines, "", body])


def demo(text=None, files=None, **options):
    members = {"demo/__init__.py": "", f"{INFO}/METADATA": text or metadata(), **(files or {})}
    return wheel("demo", files=members, **options)


@pytest.fixture
def check_wheel(tmp_path):
    def check(package, *, content=None, filename=None, is_built=False):
        path = tmp_path / (filename or package.filename)
        path.write_bytes(content or package.content)
        archive = open_archive(read_wheel(path), scan=False)
        return refusals(wheel_upload(archive, is_built=is_built))

    return check


@pytest.fixture
def check_sdist(tmp_path):
    def check(files, filename="demo-1.0.tar.gz", mode="w:gz", sparse=()):
        path = tmp_path / filename
        with tarfile.open(path, mode, format=tarfile.GNU_FORMAT) as archive:
            for name, text in files.items():
                header = tarfile.TarInfo(f"demo-1.0/{name}")
                header.size = len(text)
                if name in sparse:
                    header.type = tarfile.GNUTYPE_SPARSE
                archive.addfile(header, io.BytesIO(text.encode()))
        return refusals(sdist_upload(open_sdist(path)))

    return check


FAULTY = {
    "'2.0'": metadata(spec="2.0", content_type=None, body=""),
    "license-expression": metadata("License-Expression: MIT", spec="2.1"),
    "Nonsense": metadata("License-Expression: Nonsense"),
    "'colour'": metadata("Colour: blue"),
    "'summary' is unknown, repeated": metadata("Summary: a", "Summary: b"),
    "single line": metadata("Summary: a\n b"),
    "513 characters": metadata("Summary: " + "a" * 513),
    "Author-email": metadata("Author-email: nobody"),
    "Maintainer-email": metadata("Maintainer-email: Al <al@laptop.local>"),
    "Home-page": metadata("Home-page: demo.example"),
    "Download-URL": metadata("Download-URL: https://demo.example:al/demo"),
    "longer than 32": metadata(f"Project-URL: {'a' * 33}, https://demo.example"),
    "mailto:": metadata("Project-URL: Mail, mailto:al@demo.example"),
    "no label": metadata("Project-URL: , https://demo.example"),
    "bee is a direct URL": metadata("Requires-Dist: bee @ https://demo.example/bee.zip ; extra == 'x'"),
    "Provides-Dist": metadata("Provides-Dist: a b"),
    "trove-classifiers": metadata("Classifier: Topic :: Nonsense"),
    "classifier is empty": metadata("Classifier: "),
    "renders to nothing": metadata(body="[home]: https://demo.example\n\n[docs]: https://demo.example/docs 'Docs'\n"),
    "deprecated": metadata("Classifier: Natural Language :: Ukranian"),
    "both License and": metadata("License: MIT", "License-Expression: MIT"),
    "COPYING is absent": metadata("License-File: COPYING"),
    "text/html": metadata(content_type="text/html"),
    "line 3": metadata(content_type=RST, body="Fine.\n\n`broken"),
    "No content": metadata(content_type=RST, body=".. a comment"),
    "the default: line 1": metadata(content_type=None, body="`broken"),
}
SOUND = [
    metadata(),
    metadata("License-File: COPYING", spec="2.1"),
    metadata("Home-page: UNKNOWN", "Author-email: UNKNOWN", "Download-URL: "),
    metadata('Author-email: "Lee, Al" <al.lee+x@demo.example>', "Maintainer-email: a@b.example, Bo <c@d.example>"),
    metadata("Summary: " + "a" * 512, f"Project-URL: {'a' * 32}, https://demo.example"),
    metadata(body="See [home].\n\n[home]: https://demo.example\n"),
    metadata(content_type="text/plain", body="[home]: https://demo.example\n"),
    metadata(spec="2.5"),
    metadata("Classifier: Typing :: Typed", body="`broken"),
    metadata(content_type=f"{RST}; charset=UTF-8", body="Demo\n====\n\nFine."),
]


@pytest.mark.parametrize("words", FAULTY)
def test_a_fault_in_the_metadata_is_the_same_refusal_in_a_wheel_and_an_sdist(words, check_wheel, check_sdist):
    found = check_wheel(demo(FAULTY[words]))
    [refusal] = [refusal for refusal in found if refusal.refuser != STRICT_TWINE]
    assert words in refusal.reason
    assert refusal.severity == "error"
    assert check_sdist({"PKG-INFO": FAULTY[words]}) == found


@pytest.mark.parametrize("text", SOUND)
def test_sound_metadata_is_accepted(text, check_wheel, check_sdist):
    assert check_wheel(demo(text)) == []
    assert check_sdist({"PKG-INFO": text}) == []


@pytest.mark.parametrize("text", [metadata(body=""), metadata(body="UNKNOWN\n"), metadata(content_type=None)])
def test_what_only_strict_twine_refuses_says_so(text, check_wheel):
    [refusal] = check_wheel(demo(text))
    assert (refusal.refuser, refusal.severity) == (STRICT_TWINE, "error")


def test_a_licence_file_must_be_in_the_standard_place(check_wheel, check_sdist):
    text = metadata("License-File: COPYING")
    assert check_sdist({"PKG-INFO": text, "COPYING": ""}) == []
    assert check_wheel(demo(text, {f"{INFO}/licenses/COPYING": ""})) == []
    assert len(check_wheel(demo(text, {f"{INFO}/COPYING": ""}))) == 1


@pytest.mark.parametrize(
    ("words", "files", "options"),
    [
        ("PKG-INFO", {"setup.py": ""}, {}),
        ("named demo-1.0.tar.gz", {"PKG-INFO": metadata()}, {"filename": "Demo-1.0.tar.gz"}),
        ("named demo-1.0.tar.gz", {"PKG-INFO": metadata()}, {"filename": "demo-1.0.tar.bz2", "mode": "w:bz2"}),
        ("gzip", {"PKG-INFO": metadata()}, {"mode": "w"}),
        ("holes is stored as a sparse file", {"PKG-INFO": metadata(), "holes": ""}, {"sparse": ["holes"]}),
        ("local version", {"PKG-INFO": metadata(version="1.0+g1")}, {"filename": "demo-1.0+g1.tar.gz"}),
    ],
)
def test_a_faulty_sdist_is_refused(words, files, options, check_sdist):
    [refusal] = check_sdist(files, **options)
    assert words in refusal.reason


@pytest.mark.parametrize(
    ("filename", "words"),
    [("Demo-1.0-py3-none-any.whl", "normalised demo"), ("demo-1.0.0-py3-none-any.whl", "demo-1.0.0.dist-info")],
)
def test_a_renamed_wheel_is_refused(filename, words, check_wheel):
    [refusal] = check_wheel(demo(), filename=filename)
    assert words in refusal.reason


@pytest.mark.parametrize("platform", ["linux_x86_64", "macosx_11_3_arm64", "freebsd_14_amd64", "musllinux_1_2_ppc64"])
def test_an_unsupported_platform_is_refused_unless_the_wheel_was_built_here(platform, check_wheel):
    package = demo(tag=f"py3-none-{platform}")
    [refusal] = check_wheel(package)
    assert platform in refusal.reason
    assert check_wheel(package, is_built=True) == []


@pytest.mark.parametrize(
    "platform", ["manylinux2014_x86_64.manylinux_2_17_x86_64", "macosx_10_13_universal2", "win_arm64", "linux_armv7l"]
)
def test_a_supported_platform_is_accepted(platform, check_wheel):
    assert check_wheel(demo(tag=f"py3-none-{platform}")) == []


@pytest.mark.parametrize("group", ["console_scripts", "gui_scripts"])
@pytest.mark.parametrize("name", ["my tool", "demo++"])
def test_an_invalid_script_name_is_refused(group, name, check_wheel):
    [refusal] = check_wheel(demo(entry_points=f"[{group}]\n{name} = demo:main\n[other]\na b = demo:main\n"))
    assert repr(name) in refusal.reason
    assert (refusal.refuser, refusal.severity) == (PYPI, "error")


def test_a_script_name_may_have_dots_dashes_and_underscores(check_wheel):
    assert check_wheel(demo(entry_points="[console_scripts]\nMy_tool-3.11 = demo:main\n")) == []


def test_a_metadata_version_that_only_packaging_knows_is_a_warning(check_wheel, check_sdist, monkeypatch):
    monkeypatch.setattr(rules, "_NEWEST_METADATA", Version("2.3"))  # whichever versions this packaging knows
    text = metadata(spec="2.4")
    [refusal] = check_wheel(demo(text))
    assert "Metadata-Version 2.4 is newer" in refusal.reason
    assert refusal.severity == "warning"
    assert check_sdist({"PKG-INFO": text}) == [refusal]


def test_a_metadata_version_that_nothing_knows_is_one_error(check_wheel):
    [refusal] = check_wheel(demo(metadata(spec="2.99")))
    assert "'2.99'" in refusal.reason
    assert refusal.severity == "error"


class Pipe(io.BytesIO):
    def seek(self, *_):
        raise OSError("not seekable")


def repacked(output, *, compression=zipfile.ZIP_DEFLATED, comment=b"", force_zip64=False):
    with zipfile.ZipFile(io.BytesIO(demo().content)) as source, zipfile.ZipFile(output, "w") as target:
        target.comment = b"a comment on the whole archive is allowed"
        for name in source.namelist():
            member = zipfile.ZipInfo(name)
            member.compress_type = compression
            member.comment = comment
            with target.open(member, "w", force_zip64=force_zip64) as stream:
                stream.write(source.read(name))
    return output.getvalue()


ZIPS = {
    "none of its members": b"#!/bin/sh\n" + demo().content,
    "after its end": demo().content + b"more",
    "data descriptors": repacked(Pipe()),
    "other than deflate": repacked(io.BytesIO(), compression=zipfile.ZIP_BZIP2),
    "comment on a member": repacked(io.BytesIO(), comment=b"hello"),
}


@pytest.mark.parametrize("words", ZIPS)
def test_an_ambiguous_zip_is_refused(words, check_wheel):
    [refusal] = check_wheel(demo(), content=ZIPS[words])
    assert refusal.refuser == PYPI
    assert words in refusal.reason


def test_zip64_is_accepted(check_wheel):
    assert check_wheel(demo(), content=repacked(io.BytesIO(), force_zip64=True)) == []


def test_a_large_file_is_a_warning(check_wheel, monkeypatch):
    monkeypatch.setattr(rules, "DEFAULT_SIZE_LIMIT", 100)
    [refusal] = check_wheel(demo())
    assert refusal.severity == "warning"
