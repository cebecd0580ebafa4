"""Which targets a wheel supports."""

from types import SimpleNamespace

import pytest
from kit.imports import app_wheel

from wheelproof.analysis.stdlib import NEWEST_MINOR
from wheelproof.checks.plan import Plan
from wheelproof.checks.portability import check_portability
from wheelproof.dist.targets import serves
from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import Host, Platform, Python, Target
from wheelproof.pipeline.targets import supported_in_run

HOST = Host(Python(11, 2), "linux", Platform.parse("manylinux_2_36_x86_64"))
LINUX = Target.parse("3.11 linux")


def package(tags="py3-none-any", python=None):
    return LocalPackage("app", None, (), requires_python=python, tags=tags)


def supported(local, run, classified=()):
    classifiers = [f"Programming Language :: Python :: 3.{minor}" for minor in classified]
    wheel = SimpleNamespace(package=local, archive=SimpleNamespace(classifiers=classifiers))
    return supported_in_run(SimpleNamespace(host=HOST), wheel, run)


def minors(targets):
    return [target.python.minor for target in targets]


def since(minor):
    return list(range(minor, NEWEST_MINOR + 1))


@pytest.mark.parametrize(
    ("wheel", "classified", "read", "unclaimed"),
    [
        (package(python=">=3.9"), [], since(9), since(12)),
        (package(python=">=3.6,<3.13"), [], [8, 9, 10, 11, 12], []),
        (package(python=">=3.9"), [7, 13], since(9), since(14)),
        (package(python=">=3.12"), [], since(12), since(13)),
        (package(), [], since(11), since(12)),
        (package(), [9], since(9), since(12)),
        (package("cp37-abi3-manylinux_2_17_x86_64"), [], since(8), since(12)),
        (package("cp313-cp313-manylinux_2_17_x86_64", ">=3.9"), [], [13], []),
        (package("cp313-cp313t-manylinux_2_17_x86_64"), [], [13], []),
    ],
)
def test_the_pythons(wheel, classified, read, unclaimed):
    chosen = supported(wheel, [LINUX], classified)
    assert minors(chosen.targets) == read
    assert minors(chosen.unclaimed) == unclaimed


def test_each_platform_of_the_run_gets_each_python_once():
    run = [Target.parse("3.11.2 linux"), Target.parse("3.11.2 windows")]
    chosen = supported(package(python=">=3.10,<3.12"), run)
    assert chosen.targets == [Target.parse("3.10 linux"), Target.parse("3.10 windows"), *run]


def test_a_wheel_for_no_platform_of_the_run_is_read_for_its_own():
    chosen = supported(package("cp312-cp312-macosx_10_9_universal2"), [LINUX])
    assert chosen.targets == [Target.parse("3.12 macos")]


def test_a_python_past_the_tables_is_set_apart(tmp_path):
    future = Target.parse("3.42 linux")
    wheel = app_wheel(tmp_path)
    settings = SimpleNamespace(why_skipped=lambda module: None)
    context = SimpleNamespace(host=HOST, settings=settings, once=lambda key, compute: compute())
    plan = Plan(
        subjects={wheel: SimpleNamespace(wheel=wheel, api_modules=())},
        targets={wheel: supported_in_run(context, wheel, [future])},
    )
    [result] = check_portability(plan, context)
    assert (result.targets, result.how) == ([future], "unchecked")


def test_only_the_default_platform_stands_for_a_newer_machine():
    wheel = package("py3-none-manylinux_2_34_x86_64")
    assert serves(wheel, LINUX, HOST)
    assert not serves(wheel, Target.parse("3.11 manylinux_2_17_x86_64"), HOST)
