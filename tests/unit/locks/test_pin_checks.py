from datetime import UTC, datetime

import pytest
from kit.evidence import LINUX, PURE, file, pin, said

from wheelproof.locks.closure import Evidence
from wheelproof.locks.pin_checks import check_file, check_pin, check_release, check_text
from wheelproof.model.origins import ANY_INDEX, ArchiveOrigin, IndexOrigin, ListedFile
from wheelproof.model.releases import Advisory, BinaryPolicy, FilePolicy, Metadata, Release

ARCHIVE = ArchiveOrigin("file:///a.whl", "./a.whl")
OTHER_ARCHIVE = ArchiveOrigin("file:///b.whl", "./b.whl")
FILES = (file(),)
SDIST = file("sdist")
ANY_FORMAT = FilePolicy()
NO_WHEELS = FilePolicy(BinaryPolicy(never=frozenset("a")))
UNFIT = "no-installable-file: a 1 "


@pytest.mark.parametrize(
    ("pins", "expected"),
    [
        ([pin(), pin(), pin(version=None, is_faulty=True)], []),
        ([pin(version=None)], ["unpinned: a is not pinned to one exact version"]),
        ([pin(), pin(digests=())], ["hash-missing: a 1 has no hash"]),
        ([pin(), pin(version="2")], ["duplicate-pin: a 2 is pinned beside a 1 (a.lock:1)"]),
        ([pin(origin=ARCHIVE), pin(origin=OTHER_ARCHIVE)], ["duplicate-pin: a 1 is pinned beside a 1 (a.lock:1)"]),
        ([pin(), pin(digests="x")], ["duplicate-pin: a 1 is pinned twice with no hash in common (a.lock:1)"]),
    ],
)
def test_text(pins, expected):
    assert said(check_text(pins)) == expected


@pytest.mark.parametrize(
    ("pinned", "release", "expected"),
    [
        (
            pin(),
            Release(FILES, rivals=("x", "y")),
            "multiple-indexes: a has different files on x and y, and pip takes from both",
        ),
        (pin(), Release(FILES, status="archived", status_reason="old"), "project-status: a is archived: old"),
        (pin(), Release((), status="quarantined"), "project-status: a is quarantined"),
        (pin(), Release(()), "not-found: a 1 is not on the index, though other releases are or were"),
        (
            pin(),
            Release((), project_exists=False),
            "not-found: a 1 is not on the index: there is no project of that name",
        ),
        (pin(origin=ARCHIVE), Release(()), "not-found: a is not at ./a.whl"),
        (
            pin(digests="x", origin=ARCHIVE),
            Release(FILES),
            f"hash-mismatch: a at ./a.whl has sha256:{PURE}, not the locked hash",
        ),
        (
            pin(digests=[PURE, "x"], origin=ARCHIVE),
            Release(FILES),
            "hash-unknown: a 1 has a hash that matches no file of that release: sha256:x...",
        ),
        (
            pin(digests="xy"),
            Release(FILES, owners={"sha256:y": "b.whl"}),
            "hash-unknown: a 1 has 2 hashes that match no file of that release: "
            "sha256:x..., sha256:y... belongs to b.whl",
        ),
        (
            pin(origin=IndexOrigin(files=(ListedFile("", "b.whl", f"sha256:{PURE}"), ListedFile("", "c.whl", "")))),
            Release(FILES),
            f"hash-mismatch: a 1 lists b.whl with the hash of a-1-{PURE}",
        ),
    ],
)
def test_release(pinned, release, expected):
    assert said(check_release(pinned, release)) == [expected]


@pytest.mark.parametrize(("status", "severity"), [("deprecated", "warning"), ("quarantined", "error")])
def test_only_quarantine_is_an_error(status, severity):
    assert [finding.severity for finding in check_release(pin(), Release(FILES, status=status))] == [severity]


@pytest.mark.parametrize(
    ("files", "policy", "expected"),
    [
        ([file("py3-none-win32"), file()], ANY_FORMAT, UNFIT + "has a file that fits, but its hash is not in the lock"),
        ([file(requires_python=">=4")], ANY_FORMAT, "python-excluded: a 1 requires Python >=4"),
        ([file()], NO_WHEELS, UNFIT + "has no file that fits and that --only-binary or --no-binary allows"),
        (
            [file("py3-none-win32")],
            ANY_FORMAT,
            UNFIT + "has no sdist and no wheel that fits (its wheels: py3-none-win32)",
        ),
        ([file("other")], ANY_FORMAT, UNFIT + "has no sdist and no wheel that fits (its wheels: none)"),
    ],
)
def test_no_file_to_install(files, policy, expected):
    evidence = Evidence(pin(digests=[files[0].kind]), Release(tuple(files)))
    assert said(check_pin(evidence, LINUX, policy)) == [expected]


def chosen(first, *others, origin=ANY_INDEX, **fields):
    return Evidence(pin(digests=[first.kind], origin=origin), Release((first, *others)), first, **fields)


SDIST_ONLY = "sdist-only: a 1 has no wheel that fits, so it would be built from source"


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (chosen(file(upload_time="2024-01-01"), SDIST, metadata=Metadata()), []),
        (Evidence(pin(), mismatch="altered"), ["hash-mismatch: a 1: altered"]),
        (Evidence(pin(), Release((), status="quarantined")), ["project-status: a is quarantined"]),
        (chosen(file(yanked="")), ["yanked: a 1 was yanked: no reason given"]),
        (chosen(file("sdist", yanked="bad")), ["yanked: a 1 was yanked: bad", SDIST_ONLY]),
        (
            chosen(file(), metadata=Metadata(fault="x", requires_python=">=4")),
            [UNFIT + "cannot be installed, because x"],
        ),
        (chosen(file(), metadata=Metadata(requires_python=">=4")), ["python-excluded: a 1 requires Python >=4"]),
        (
            chosen(file(), metadata=Metadata(is_dynamic=True)),
            ["unverified: a 1 states its dependencies only when it is built, so they were not checked"],
        ),
        (chosen(SDIST, file()), ["hash-incomplete: a 1 has a file that suits better than any locked one"]),
        (chosen(SDIST, file(yanked="")), [SDIST_ONLY]),
        (chosen(SDIST, file(), origin=ARCHIVE), []),
    ],
)
def test_chosen_file(evidence, expected):
    assert said(check_pin(evidence, LINUX, ANY_FORMAT)) == expected


def test_a_file_younger_than_the_minimum_age():
    evidence = chosen(file(upload_time="2024-01-02"))
    findings = check_file(evidence, LINUX, ANY_FORMAT, datetime(2024, 1, 1, tzinfo=UTC))
    assert said(findings) == ["too-new: a 1 was uploaded on 2024-01-02, later than --min-age allows"]


def test_an_sdist_that_was_asked_for_is_no_finding():
    assert said(check_pin(chosen(SDIST, file()), LINUX, NO_WHEELS)) == []


def test_a_flaw_under_several_names_is_one_finding():
    advisories = (Advisory("A", "leak", ("B",), ("2",)), Advisory("B", "", (), ()), Advisory("C", "", (), ()))
    findings = check_pin(chosen(file(), advisories=advisories), LINUX, ANY_FORMAT)
    assert [(finding.message, finding.hint) for finding in findings] == [
        ("a 1 has the known vulnerability A, B: leak", "fixed in 2: run `wheelproof lock -P a`"),
        ("a 1 has the known vulnerability C", "no fixed release is listed: replace the package, or ignore this"),
    ]
