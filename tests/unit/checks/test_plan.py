"""From the results of the checks to the claims that they bear on."""

from wheelproof.checks.plan import claim_result
from wheelproof.model.catalogue import Rule
from wheelproof.model.report import ClaimKind
from wheelproof.report.collector import Collector


def python(series, how):
    return claim_result(ClaimKind.PYTHON, series, "app", how)


def test_results_merge_into_one_claim_for_each_subject():
    broken = python("3.10", "read")
    broken.add([Rule.IMPORT_FAILED.at(None, "broken")])
    results = [broken, python("3.10", "ran"), python("3.9", "ran"), python("3.9", "read").mark_incomplete("down")]
    claims = Collector("prove", shows_claims=True, results=results).report().claims
    rows = [(claim.subject, claim.how, claim.status) for claim in claims]
    assert rows == [("3.9", "unchecked", "incomplete"), ("3.10", "ran", "failed")]
