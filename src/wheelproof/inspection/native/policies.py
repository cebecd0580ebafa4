"""What manylinux and musllinux guarantee, from auditwheel's data. Its code needs Linux, so it is not imported."""

import json
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from wheelproof.inspection.native.promises import Promise

_FAMILIES = {"glibc": "manylinux", "musl": "musllinux"}


class Policy(NamedTuple):
    version: tuple[int, int]
    libraries: frozenset[str]
    symbol_versions: dict[str, dict[str, list[str]]]  # by architecture, then by a prefix such as GLIBCXX


def guaranteed_libraries(promise: Promise) -> frozenset[str]:
    policies = _policies(promise.libc)
    for policy in policies:
        if policy.version >= promise.version:
            return policy.libraries
    return policies[-1].libraries


def symbol_versions(promise: Promise) -> dict[str, list[str]]:
    """The versions that a tag allows. One between two policies gets the newer, since only more is proved wrong."""
    for policy in _policies(promise.libc):
        if policy.version >= promise.version and promise.architecture in policy.symbol_versions:
            return policy.symbol_versions[promise.architecture]
    return {}


@cache
def _policies(libc: str) -> list[Policy]:
    path = distribution("auditwheel").locate_file(f"auditwheel/policy/{_FAMILIES[libc]}-policy.json")
    policies = []
    for entry in json.loads(Path(str(path)).read_bytes()):
        if entry["name"] != "linux":
            _, major, minor = entry["name"].split("_")
            version = (int(major), int(minor))
            policies.append(Policy(version, frozenset(entry["lib_whitelist"]), entry["symbol_versions"]))
    return sorted(policies, key=lambda policy: policy.version)
