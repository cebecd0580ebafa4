"""Pins, files and evidence as plain values, for testing the checks with no index."""

from dataclasses import replace

from packaging.version import Version

from wheelproof.locks.closure import Evidence
from wheelproof.model.findings import Place
from wheelproof.model.locks import LocalPackage, TargetInputs
from wheelproof.model.pins import Pin, Via, parse_requirement
from wheelproof.model.releases import IndexFile, IndexSource, Metadata, Release
from wheelproof.model.targets import Target

LINUX = Target.parse("3.11 linux")
WINDOWS = Target.parse("3.11 windows")
SOURCE = IndexSource("https://index.example/simple", "index.example")
PURE = "py3-none-any"


def file(kind=PURE, **fields):
    """A file of `a 1`, whose digest is its kind."""
    hashes = frozenset({f"sha256:{kind}"})
    return IndexFile("a", Version("1"), f"a-1-{kind}", kind, SOURCE, hashes=hashes)._replace(**fields)


def pin(name="a", version="1", digests=(PURE,), **fields):
    hashes = frozenset(f"sha256:{digest}" for digest in digests)
    return Pin(name, version and Version(version), hashes, place=Place(f"{name}.lock", 1), **fields)


def known(name, *requires, **fields):
    """Evidence of a sound pin with these dependencies."""
    return Evidence(pin(name, **fields), Release((file(),)), metadata=Metadata(requires))


def by_pin(*evidence):
    return {item.pin: item for item in evidence}


def asked(text):
    return replace(parse_requirement(text), place=Place("in.txt", 3), via=Via.file("in.txt"))


def inputs(*requirements, constraints=(), app=None):
    """`app` gives the dependencies of a wheel under test, `app 1`."""
    local_packages = {}
    if app is not None:
        local_packages["app"] = LocalPackage("app", Version("1"), tuple(app))
    return TargetInputs(tuple(map(asked, requirements)), tuple(map(asked, constraints)), local_packages)


def said(findings):
    return [f"{finding.code}: {finding.message}" for finding in findings]
