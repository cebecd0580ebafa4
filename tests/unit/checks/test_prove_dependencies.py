"""The claims python, platform, newest, lowest and extra."""

import pytest
from wheelproof.proving.checklist import claims_of
from wheelproof.proving.promises import platform_name
from wheelproof.proving.results import ClaimResult

from wheelproof.dist.targets import classified_platforms
from wheelproof.model.catalogue import Rule
from wheelproof.model.report import ClaimKind
from wheelproof.project.settings import load_settings


@pytest.mark.parametrize(
    ("systems", "platforms"),
    [
        (["OS Independent"], ["linux", "macos", "windows"]),
        (["POSIX"], ["linux", "macos"]),
        (["POSIX", "POSIX :: Linux"], ["linux"]),
        (["Microsoft :: Windows :: Windows 11", "OS/2"], ["windows"]),
    ],
)
def test_classifiers_promise_platforms(systems, platforms):
    assert list(map(platform_name, classified_platforms(systems))) == platforms


def test_results_merge_into_one_claim_for_each_subject(tmp_path):
    results = [
        ClaimResult(ClaimKind.PYTHON, "3.10", "read", [Rule.IMPORT_FAILED.at(None, "broken")]),
        ClaimResult(ClaimKind.PYTHON, "3.10", "ran"),
        ClaimResult(ClaimKind.PYTHON, "3.9", "ran"),
        ClaimResult(ClaimKind.PYTHON, "3.9", "read", outage="down"),
    ]
    merged = claims_of(results, "app", load_settings(tmp_path, {}))
    rows = [(claim.subject, claim.how, claim.status) for claim in merged]
    assert rows == [("3.9", "unchecked", "incomplete"), ("3.10", "ran", "failed")]
