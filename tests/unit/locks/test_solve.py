"""The solver and the merging of platforms, with the real uv engine and a loopback index."""

import os
from datetime import UTC, datetime

import pytest
from kit import sdist, wheel
from kit.project import HERE

from wheelproof.locks.merge import merged_pins, solve_platforms
from wheelproof.locks.solve import LockOptions, Solver
from wheelproof.model.findings import Defect
from wheelproof.model.locks import Lock, Option, TargetInputs
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Target
from wheelproof.pipeline.session import opened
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
        run = opened(
            "lock", Settings(root=tmp_path, index_url=index.url, cache_dir=cache, exclude_newer=cutoff, engine="uv")
        )
        session = run.__enter__()
        runs.append(run)
        lock = old and Lock("lock.txt", tuple(old.evidence_by_pin))
        return Solver(session.indexes.pool(options), session.resolvers, LockOptions(**lock_options), options, lock)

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
    assert (versions(first), first.resolvers) == (["elm 1.0", "oak 1.0"], {"uv"})
    index.publish(wheel("elm", "2.0"))
    again = solver(first).solve(LINUX, asking("oak"))
    assert (versions(again), again.resolvers) == (["elm 1.0", "oak 1.0"], set())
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
