"""The search for wrong lower bounds, over every small case."""

from itertools import combinations, product

import pytest
from packaging.version import Version

from wheelproof.testenv.search import Verdict, find_boundary, find_culprit


def search(count, first_good, uninstallable):
    """The boundary's two numbers, and how many releases were tried."""
    tried = []

    def attempt(version):
        tried.append(version)
        if version.major in uninstallable:
            return Verdict.DOES_NOT_INSTALL
        return Verdict.WORKS if version.major >= first_good else Verdict.FAILS

    working, failing, _ = find_boundary([Version(str(number)) for number in range(count)], attempt)
    assert len(tried) == len(set(tried))
    return working.major, failing and failing.major, len(tried)


@pytest.mark.parametrize("count", range(2, 10))
def test_the_boundary_is_exact_whichever_releases_do_not_install(count):
    for first_good, flags in product(range(1, count), product([False, True], repeat=count - 1)):
        broken = {number for number, flag in enumerate(flags) if flag}
        usable = set(range(count)) - broken
        working = min(number for number in usable if number >= first_good)
        failing = max((number for number in usable if number < first_good), default=None)
        assert search(count, first_good, broken)[:2] == (working, failing)


def test_releases_that_all_install_are_halved():
    for first_good in range(1, 257):
        working, _, attempts = search(257, first_good, ())
        assert (working, attempts) == (first_good, 9)


def test_a_long_run_that_does_not_install_costs_few_attempts():
    for (start, stop), first_good in product(combinations(range(0, 1000, 111), 2), range(1, 1000, 83)):
        working, _, attempts = search(1000, first_good, range(start, stop))
        assert working == (stop if start <= first_good < stop else first_good)
        assert attempts <= 40


def culprit(names, fails):
    def attempt(versions):
        return Verdict.FAILS if fails(set(versions)) else Verdict.WORKS

    return find_culprit(dict.fromkeys(names, Version("1")), attempt)


@pytest.mark.parametrize("wrong", list(combinations("abcde", 2)))
def test_two_wrong_bounds_are_found_in_turn(wrong):
    first = culprit("abcde", lambda old: old & set(wrong)).name
    second = culprit("abcde".replace(first, ""), lambda old: old & set(wrong)).name
    assert (first, second) == wrong


@pytest.mark.parametrize("pair", list(combinations("abcde", 2)))
def test_one_that_fails_only_beside_another_keeps_its_company(pair):
    found = culprit("abcde", lambda old: set(pair) <= old)
    assert found.name == pair[1]
    assert pair[0] in found.beside
