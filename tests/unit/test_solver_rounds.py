"""The solver and the merging of platforms, with the real uv engine and a loopback index."""

import contextlib
import os
import random
from datetime import UTC, datetime

import pytest
from kit import sdist, wheel
from kit.project import HERE

from wheelproof.commands.session import opened
from wheelproof.engines.selection import Engines
from wheelproof.locking.merge import merged_pins, solve_platforms
from wheelproof.locking.solve import LockOptions, Solver
from wheelproof.model.errors import Defect
from wheelproof.model.inputs import TargetInputs
from wheelproof.model.locks import Lock, Option
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Target
from wheelproof.project.settings import Settings

LINUX = Target.parse(f"{HERE} linux")
MUSL = Target.parse(f"{HERE} musllinux_1_2_x86_64")
WINDOWS = Target.parse(f"{HERE} windows")
FOR_LINUX = "py3-none-manylinux_2_17_x86_64"


@pytest.fixture
def solver(index, tmp_path, monkeypatch):
    """Makes solvers, each in a run of its own so that it sees the index as it is now."""
    for name in list(os.environ):
        if name.upper().startswith("PIP_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    runs = []

    def make(old=None, options=(), cutoff=None, **lock_options):
        cache = tmp_path / f"cache{len(runs)}"
        run = opened("lock", Settings(root=tmp_path, index_url=index.url, cache_dir=cache, exclude_newer=cutoff))
        session = run.__enter__()
        runs.append(run)
        engines = Engines(session.runner, session.host, "uv", cache, 2)
        lock = old and Lock("lock.txt", tuple(old.evidence_by_pin))
        return Solver(session.indexes.pool(options), engines, LockOptions(**lock_options), options, lock)

    yield make
    for run in reversed(runs):
        run.__exit__(None, None, None)


def asking(*requirements):
    return TargetInputs(tuple(map(parse_requirement, requirements)))


def versions(solution):
    return sorted(map(str, solution.evidence_by_pin))


def merged(solver, targets, *requirements):
    solutions = solve_platforms(solver, dict.fromkeys(targets, asking(*requirements)))
    return {str(pin): pin.marker for pin in merged_pins(solutions)}


def test_old_pins_that_verify_need_no_engine_until_an_upgrade(index, solver):
    index.publish(wheel("oak", needs=["elm"]), wheel("elm"))
    first = solver(pre=True).solve(LINUX, asking("oak"))
    assert (versions(first), first.engines) == (["elm 1.0", "oak 1.0"], {"uv"})
    index.publish(wheel("elm", "2.0"))
    again = solver(first).solve(LINUX, asking("oak"))
    assert (versions(again), again.engines) == (["elm 1.0", "oak 1.0"], set())
    assert versions(solver(first, upgrade=True).solve(LINUX, asking("oak"))) == ["elm 2.0", "oak 1.0"]


@pytest.mark.parametrize(
    ("code", "reason"), [("yanked", "oak 2.0: yanked (broken)"), ("not-found", "oak 2.0: no longer on the index")]
)
def test_a_withdrawn_pin_is_replaced_with_a_warning(index, solver, code, reason):
    _, newest = index.publish(wheel("oak"), wheel("oak", "2.0"))
    first = solver().solve(LINUX, asking("oak"))
    newest.yanked = "broken"
    if code == "not-found":
        index.projects["oak"].remove(newest)
    solution = solver(first).solve(LINUX, asking("oak"))
    assert versions(solution) == ["oak 1.0"]
    assert solution.reasons["oak"] == reason
    assert [(warning.code, warning.severity) for warning in solution.warnings] == [(code, "warning")]


def test_a_pin_newer_than_the_cutoff_moves_without_a_warning(index, solver):
    index.publish(wheel("oak"), wheel("oak", "2.0", uploaded="2025-01-01T00:00:00Z"))
    first = solver().solve(LINUX, asking("oak"))
    solution = solver(first, cutoff=datetime(2024, 1, 1, tzinfo=UTC)).solve(LINUX, asking("oak"))
    assert (versions(solution), solution.warnings) == (["oak 1.0"], ())


def test_a_version_that_fails_verification_is_rejected_for_the_next_round(index, solver):
    index.publish(wheel("oak", yanked="broken"))
    with pytest.raises(Defect) as raised:
        solver().solve(LINUX, asking("oak==1.0"))
    assert [finding.code for finding in raised.value.findings] == ["yanked"]


def test_a_second_round_offers_sdists_when_wheels_will_not_do(index, solver):
    index.publish(wheel("oak"), sdist("oak", "2.0"))
    options = (Option("--prefer-binary"),)
    assert versions(solver(options=options).solve(LINUX, asking("oak"))) == ["oak 1.0"]
    assert versions(solver(options=options).solve(LINUX, asking("oak>1"))) == ["oak 2.0"]


@pytest.mark.parametrize(
    ("requirements", "words"),
    [
        (["elm<1", "elm>1"], "these exclude each other"),
        (["elm>5"], "the newest is 2.0"),
        (["oak", "elm<2"], "no set of versions satisfies oak, elm"),
    ],
)
def test_a_conflict_is_explained(index, solver, requirements, words):
    index.publish(wheel("oak", needs=["elm>=2"]), wheel("elm"), wheel("elm", "2.0"))
    with pytest.raises(Defect) as raised:
        solver().solve(LINUX, asking(*requirements))
    [finding] = raised.value.findings
    assert words in finding.message


def test_a_kept_pin_gains_hashes_only_when_asked_or_short_of_one(index, solver):
    index.publish(wheel("oak", tag=FOR_LINUX))
    first = solver().solve(LINUX, asking("oak"))
    index.publish(wheel("oak", tag="py3-none-win_amd64"))

    def count(target, **lock_options):
        return len(solver(first, **lock_options).solve(target, asking("oak")).pins["oak"].hashes)

    assert count(LINUX) == 1
    assert count(LINUX, refresh_hashes=True) == 2
    assert count(WINDOWS) == 2


def test_platforms_share_the_newest_version_that_fits_them_all(index, solver):
    index.publish(wheel("oak", needs=["elm; os_name == 'nt'"]), wheel("oak", "2.0", tag=FOR_LINUX), wheel("elm"))
    assert merged(solver(), [LINUX, WINDOWS], "oak") == {"oak 1.0": None, "elm 1.0": 'sys_platform == "win32"'}


def test_platforms_with_no_version_in_common_get_markers(index, solver):
    index.publish(wheel("oak", tag="py3-none-win_amd64"), wheel("oak", "2.0", tag=FOR_LINUX))
    assert merged(solver(), [LINUX, WINDOWS], "oak") == {
        "oak 1.0": 'sys_platform == "win32"',
        "oak 2.0": 'sys_platform == "linux"',
    }


def test_platforms_that_look_alike_cannot_have_two_versions(index, solver):
    index.publish(wheel("oak", tag="py3-none-musllinux_1_2_x86_64"), wheel("oak", "2.0", tag=FOR_LINUX))
    with pytest.raises(Defect) as raised:
        merged(solver(), [LINUX, MUSL], "oak")
    assert "no marker can tell those platforms apart" in raised.value.findings[0].message


def test_no_engine_runs_where_the_newest_releases_fit(index, solver):
    index.publish(wheel("oak", needs=["elm<2"]), wheel("elm"), wheel("elm", "2.0"), wheel("elm", "1.5a1"))
    solution = solver().solve(LINUX, asking("oak"))
    assert versions(solution) == ["elm 1.0", "oak 1.0"]
    assert not solution.engines


@pytest.mark.parametrize(
    "requirements", [["oak", "elm"], ["ash"], ["elm", "fir"]], ids=["clash", "sdist", "prerelease"]
)
def test_uv_runs_where_it_could_choose_otherwise(index, solver, requirements):
    index.publish(wheel("oak", needs=["elm<2"]), wheel("elm"), wheel("elm", "2.0"), wheel("elm", "3.0a1"))
    index.publish(sdist("ash"), wheel("fir", needs=["elm>=1a1"]))
    assert solver().solve(LINUX, asking(*requirements)).engines == {"uv"}


def publish_tangle(index, chance, names):
    """Three releases of each name, which need later names under bounds that often clash."""
    for position, name in enumerate(names):
        later = names[position + 1 :]
        for version in ("1.0", "2.0", "3.0"):
            needs = []
            for other in chance.sample(later, min(len(later), chance.randrange(4))):
                extra = chance.choice(["", "", "[x]"])
                bound = chance.choice(["", "", "", "<3", "<2", ">=2", "==2.0"])
                marker = chance.choice(["", "", "; extra == 'x'", "; sys_platform == 'linux'"])
                needs.append(other + extra + bound + marker)
            index.publish(wheel(name, version, needs, extras=["x"]))


@pytest.mark.parametrize("seed", range(2))
def test_pins_chosen_without_uv_are_those_of_uv(index, solver, seed):
    chance = random.Random(seed)
    names = [f"tree{number}" for number in range(12)]
    publish_tangle(index, chance, names)
    quick = solver()
    forced = solver(pre=True)  # only an engine weighs pre-releases, and there are none
    compared = 0
    for _ in range(8):
        inputs = asking(*chance.sample(names, chance.choice([1, 2, 3])))
        with contextlib.suppress(Defect):
            solution = quick.solve(LINUX, inputs)
            if not solution.engines:
                by_uv = forced.solve(LINUX, inputs)
                assert by_uv.engines == {"uv"}
                assert versions(solution) == versions(by_uv)
                compared += 1
    assert compared
