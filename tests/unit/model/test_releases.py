"""Which of a release's files pip would install."""

import pytest
from packaging.version import Version

from wheelproof.formats.metadata import classify
from wheelproof.model.locks import Option
from wheelproof.model.releases import BinaryPolicy, IndexFile, IndexSource, best_file
from wheelproof.model.targets import Platform, Python, Target

TARGET = Target(Python(12), Platform.parse("windows"))
PURE = "oak-1-py3-none-any.whl"
SDIST = "oak-1.tar.gz"


def file(name, **fields):
    version, kind = classify(name, "oak")
    return IndexFile("oak", Version(version), name, kind, IndexSource("https://index.example/", "index"), **fields)


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        (file(PURE), file(SDIST)),
        (file(SDIST), file(PURE, yanked="")),
        (file(SDIST), file(PURE, requires_python="<3")),
        (file(SDIST), file("oak-1-py3-none-win32.whl")),
        (file(SDIST), file("oak-1-py3.12.egg")),
        (file("oak-1+cpu.tar.gz"), file(PURE)),
        (file("oak-1-cp312-cp312-win_amd64.whl"), file(PURE)),
        (file("oak-1-10-py3-none-any.whl"), file("oak-1-9-py3-none-any.whl")),
    ],
)
def test_the_better_file_wins_in_either_order(better, worse):
    assert best_file([better, worse], TARGET, BinaryPolicy()) == better
    assert best_file([worse, better], TARGET, BinaryPolicy()) == better


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["--no-binary Oak"], SDIST),
        (["--no-binary :all:", "--only-binary oak"], PURE),
        (["--only-binary oak", "--no-binary :all:"], SDIST),
        (["--no-binary oak,:none:", "--pre"], PURE),
    ],
)
def test_a_later_format_option_overrides_an_earlier_one(lines, expected):
    policy = BinaryPolicy.of(Option(*line.split()) for line in lines)
    assert best_file([file(PURE), file(SDIST)], TARGET, policy).filename == expected
