"""poetry.lock and pdm.lock. The tools wrote the samples and their exports; only the addresses were changed."""

import copy
import re
import tomllib

import pytest
import tomli_w
from kit import STORED
from packaging.version import Version

from wheelproof.formats.locks import pdm, poetry
from wheelproof.formats.locks.graph import as_requires_python, parse_range, range_allows
from wheelproof.formats.requirements import Reader
from wheelproof.model.markers import NOWHERE
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Platform, Python, Target

SAMPLES = STORED / "other-locks"
NAMES = ["poetry-2.0", "poetry-2.1", "poetry-conflict", "pdm-targets", "pdm-override", "pdm-platform"]
TARGETS = [
    Target(Python(minor), Platform.parse(platform))
    for minor in (9, 10, 11, 13)
    for platform in ("linux", "macos", "windows")
]
POETRY = '[metadata]\nlock-version = "2.0"\npython-versions = "^3.9"\n'
PDM = '[metadata]\nlock_version = "4.5.0"\n'
COMMIT = "c" * 40


def lock_in(sample):
    return next((SAMPLES / sample).glob("*.lock"))


def read(path, text=None):
    data = path.read_bytes() if text is None else text.encode()
    (module,) = [module for module in (poetry, pdm) if module.matches(path, data)]
    return module.read(path, data, Reader(path.parent))


def package(name, version="1.0", more=""):
    return f'[[package]]\nname = "{name}"\nversion = "{version}"\n{more}\n'


def on(lock, python, platform="linux"):
    return {str(pin) for pin in lock.active(Target(Python.parse(python), Platform.parse(platform)))}


def pinned(lock, target):
    return {(pin.name, pin.version, pin.hashes) for pin in lock.active(target)}


def exported(path, target):
    found = set()
    for line in path.read_text().replace("\\\n", "").splitlines():
        if line[:1].isalpha():
            requirement = parse_requirement(line.partition("--hash")[0])
            hashes = frozenset(re.findall(r"--hash=(\S+)", line))
            if target.matches(requirement.marker):
                found.add((requirement.name, requirement.exact_version, hashes))
    return found


@pytest.mark.parametrize("sample", NAMES)
def test_the_pins_are_those_that_the_tool_exports(sample):
    lock = read(lock_in(sample))
    assert not lock.problems
    assert lock.pins
    for target in TARGETS:
        assert pinned(lock, target) == exported(SAMPLES / sample / "export.txt", target), target
    lines = lock_in(sample).read_text().splitlines()
    for pin in lock.pins:
        assert lines[pin.place.line - 1 : pin.place.line + 1] == ["[[package]]", f'name = "{pin.name}"']


@pytest.mark.parametrize("sample", ["poetry-2.0", "poetry-2.1", "pdm-targets"])
def test_a_pin_says_who_asks_for_it(sample):
    lock = read(lock_in(sample))
    pins = {pin.name: pin for pin in lock.pins}
    assert {name: pin.groups for name, pin in pins.items() if pin.groups} == {"teak": {"[hard]"}, "pine": {"dev"}}
    assert [via.name for via in pins["ash"].via] == ["oak", "pine"]
    assert pins["oak"].extras == {"fast"}
    assert [member.name for member in lock.members] == ["demo"]
    assert Python(9).satisfies(lock.requires_python)
    assert not Python(8).satisfies(lock.requires_python)


def test_each_conflicting_extra_is_an_alternative():
    new, old = read(lock_in("poetry-conflict")).alternatives
    assert pinned(new, TARGETS[0]) == exported(SAMPLES / "poetry-conflict/export-new.txt", TARGETS[0])
    assert pinned(old, TARGETS[0]) == exported(SAMPLES / "poetry-conflict/export-old.txt", TARGETS[0])


def test_a_lock_without_its_project_goes_by_its_own_graph(tmp_path):
    lock = read(tmp_path / "poetry.lock", lock_in("poetry-2.0").read_text())
    assert on(lock, "3.9") == {"ash 1.0", "elm 1.0", "fir 1.0", "ivy 1.0", "oak 1.0", "pine 1.0", "teak 1.0"}
    assert on(lock, "3.12", "macos") - on(lock, "3.9") == {"elm 2.0", "box 1.0"}


def test_a_pdm_lock_without_markers_has_them_worked_out():
    path = lock_in("pdm-override")
    bare = read(path, re.sub(r"(?m)^(groups|marker) = .*\n", "", path.read_text()))
    for target in TARGETS:
        assert pinned(bare, target) == exported(path.with_name("export.txt"), target)


def test_a_fork_below_a_fork_follows_its_dependent(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        "[project]\ndependencies = [\"oak<2; os_name == 'nt'\", \"oak>=2; os_name != 'nt'\", 'elm']"
    )
    text = (
        package("oak", "1.0", 'dependencies = {elm = "^2"}')
        + package("oak", "2.0", 'dependencies = {elm = "^1"}')
        + package("elm", "1.0")
        + package("elm", "2.0")
    )
    lock = read(tmp_path / "poetry.lock", text + POETRY)
    assert on(lock, "3.11", "windows") == {"oak 1.0", "elm 2.0"}
    assert on(lock, "3.11") == {"oak 2.0", "elm 1.0"}


def test_a_fork_by_index_follows_the_source_of_each_constraint(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.poetry.dependencies]\noak = [{version = "1.0", platform = "darwin"},'
        ' {version = "1.0", platform = "!=darwin", source = "cpu"}]'
    )
    source = 'source = {type = "legacy", url = "https://index.example/cpu", reference = "cpu"}'
    lock = read(tmp_path / "poetry.lock", package("oak") + package("oak", "1.0+cpu", source) + POETRY)
    assert on(lock, "3.11", "macos") == {"oak 1.0"}
    assert on(lock, "3.11") == {"oak 1.0+cpu"}
    assert [pin.origin.url for pin in lock.pins] == [None, "https://index.example/cpu"]


def test_a_cycle_that_nothing_leads_to_is_still_pinned(tmp_path):
    text = package("oak", more='dependencies = {elm = "*"}') + package("elm", more='dependencies = {oak = "*"}')
    assert on(read(tmp_path / "poetry.lock", text + POETRY), "3.11") == {"oak 1.0", "elm 1.0"}


@pytest.mark.parametrize(
    ("name", "metadata", "sources"),
    [
        (
            "poetry.lock",
            POETRY,
            [
                'source = {type = "url", url = "https://files.example/a.zip", subdirectory = "lib"}',
                'source = {type = "file", url = "vendor/b.whl"}',
                f'source = {{type = "git", url = "git@git.example:c.git", resolved_reference = "{COMMIT}"}}',
                'source = {type = "directory", url = "d"}',
            ],
        ),
        (
            "pdm.lock",
            PDM,
            [
                'url = "https://files.example/a.zip"\nsubdirectory = "lib"',
                'url = "file:///${PROJECT_ROOT}/vendor/b.whl"',
                f'git = "git@git.example:c.git"\nref = "main"\nrevision = "{COMMIT}"',
                'path = "./d"\neditable = true',
            ],
        ),
    ],
)
def test_archives_repositories_and_folders(tmp_path, name, metadata, sources):
    text = "".join(package(letter, more=source) for letter, source in zip("abcd", sources, strict=True))
    lock = read(tmp_path / name, text + metadata)
    assert [pin.origin.url for pin in lock.pins] == [
        "https://files.example/a.zip#subdirectory=lib",
        (tmp_path / "vendor/b.whl").as_uri(),
        "git+ssh://git@git.example/c.git",
    ]
    assert lock.pins[2].origin.revision == COMMIT
    assert [(member.name, member.path) for member in lock.members] == [("d", tmp_path / "d")]


def test_a_file_with_only_md5_is_listed_without_a_hash(tmp_path):
    files = f'files = [{{file = "oak-1.0.tar.gz", hash = "md5:{"0" * 32}"}}]'
    (pin,) = read(tmp_path / "poetry.lock", package("oak", more=files) + POETRY).pins
    assert not pin.hashes
    assert [(file.filename, file.digest) for file in pin.listed] == [("oak-1.0.tar.gz", "")]


def test_pdm_takes_overrides_and_indexes_from_the_project():
    lock = read(lock_in("pdm-override"))
    assert list(map(str, lock.overrides.replacements)) == ["elm==1.0"]
    assert lock.overrides.excluded == {"ivy"}
    assert [option.identity for option in lock.options] == [("--index-url", "https://index.example/simple")]


def test_pdm_ties_included_packages_to_their_index(tmp_path):
    source = '[[tool.pdm.source]]\nname = "own"\nurl = "https://index.example/own"\ninclude_packages = ["oak_*"]'
    (tmp_path / "pyproject.toml").write_text(source)
    files = 'files = [{url = "https://index.example/oak_log-1.0%2Bcpu.tar.gz"}]'
    lock = read(tmp_path / "pdm.lock", package("oak-log", more=files) + package("elm") + PDM)
    assert [pin.origin.url for pin in lock.pins] == ["https://index.example/own", None]
    assert lock.pins[0].listed[0].filename == "oak_log-1.0+cpu.tar.gz"


def test_a_pdm_lock_for_one_platform_is_limited_to_it():
    lock = read(lock_in("pdm-platform"))
    assert list(map(str, lock.header.platforms)) == ["win_amd64"]
    covered = [target for target in TARGETS if any(map(target.matches, lock.environments))]
    assert covered == [Target(Python(minor), Platform.parse("windows")) for minor in (11, 13)]


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("^1.2.3", "1.9", "2.0"),
        ("^0.2.3", "0.2.9", "0.3"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0.0", "0.0.9", "0.1"),
        ("~1.2.3", "1.2.9", "1.3"),
        ("~1", "1.9", "2"),
        ("~=1.2", "1.9", "2"),
        ("1.x", "1.9", "2"),
        (">= 1.2 < 1.5", "1.4", "1.5"),
        (">=2.7.*, !=3.0.*", "3.1", "3.0.2"),
        ("<1 || >2", "3", "1.5"),
    ],
)
def test_poetrys_ranges(text, inside, outside):
    assert range_allows(parse_range(text), Version(inside))
    assert not range_allows(parse_range(text), Version(outside))


@pytest.mark.parametrize(
    ("text", "specifier"),
    [
        ("*", None),
        ("3.11", "==3.11.*"),
        ("~3.9 || ~3.11", ">=3.9.0,!=3.10.*,<3.12"),
        (">=3.9,<3.9.7 || >3.9.7,<4.0", ">=3.9.0,!=3.9.7"),
    ],
)
def test_a_range_of_pythons_becomes_one_specifier(text, specifier):
    assert as_requires_python(parse_range(text, is_python=True)) == specifier


@pytest.mark.parametrize(
    ("name", "text", "words", "line"),
    [
        ("poetry.lock", POETRY.replace("2.0", "1.1"), "older than 2.x; write it again with `poetry lock`", None),
        ("poetry.lock", POETRY.replace("2.0", "3.0"), "newer than 2.x", None),
        ("pdm.lock", PDM.replace("4.5", "5.0"), "newer than 4.x", None),
        ("pdm.lock", "", "metadata.lock_version is missing", None),
        ("pdm.lock", PDM + "<<<<<<< HEAD\n", "Invalid statement", 3),
        ("poetry.lock", POETRY + package("oak", more="files = 1"), "in oak, files must be an array", 4),
        ("pdm.lock", PDM + package("oak", more='groups = []\nmarker = "os"'), "'os' is not a marker", 3),
    ],
)
def test_a_lock_that_cannot_be_read_gets_one_error(tmp_path, name, text, words, line):
    (problem,) = read(tmp_path / name, text).problems
    assert (problem.code, problem.line) == ("lock-invalid", line)
    assert words in problem.message


def fields_of(value, keys=()):
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, child in value.items():
            yield (*keys, key)
            yield from fields_of(child, (*keys, key))


def with_field(document, keys, value):
    changed = owner = copy.deepcopy(document)
    for key in keys[:-1]:
        owner = owner[key]
    owner[keys[-1]] = value
    return changed


@pytest.mark.parametrize("sample", ["poetry-2.0", "poetry-2.1", "pdm-platform"])
def test_no_wrong_field_gives_more_than_one_error(sample):
    path = lock_in(sample)
    document = tomllib.loads(path.read_text())
    kinds = {tuple(key for key in keys if isinstance(key, str)): keys for keys in fields_of(document)}
    refused = 0
    for keys in kinds.values():
        for value in (1, '"( \0', [[]], {"a": 1}):
            lock = read(path, tomli_w.dumps(with_field(document, keys, value)))
            if lock.problems:
                refused += 1
                assert [problem.code for problem in lock.problems] == ["lock-invalid"]
                assert not lock.pins
    assert refused > len(kinds)


@pytest.mark.parametrize(
    ("sample", "more", "left_out"),
    [("poetry-2.1", "", {"teak"}), ("poetry-2.1", "optional = true", {"teak", "pine"}), ("pdm-targets", "", set())],
)
def test_the_default_install_has_the_groups_that_the_tool_takes_unasked(sample, more, left_out, tmp_path):
    path = lock_in(sample)
    text = path.with_name("pyproject.toml").read_text()
    (tmp_path / "pyproject.toml").write_text(f"{text}\n[tool.poetry.group.dev]\n{more}")
    pins = read(tmp_path / path.name, path.read_text()).pins
    assert {pin.name for pin in pins if pin.default_marker == NOWHERE} == left_out
