"""From the results to a verdict on each claim. A finding fails the claim that it is about, and no other."""

import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Absence, Finding, codes_of
from wheelproof.model.report import Claim, ClaimKind
from wheelproof.model.results import CONTENTS, NEWEST_DEPENDENCIES, Result, Topic
from wheelproof.report.tidying import claim_order

_STRONGEST_FIRST = ("ran", "unchecked", "read")  # reading does not vouch for what another check had to leave out
_HOMES = {
    Rule.LOWER_BOUND.code: Topic(ClaimKind.LOWEST, "dependencies"),
    Rule.UPPER_BOUND.code: NEWEST_DEPENDENCIES,
    Rule.FILE_MISSING.code: CONTENTS,
    Rule.MODULE_MISSING.code: CONTENTS,
    Rule.FILE_CONFLICT.code: CONTENTS,
}


@dataclass
class _Grounds:
    """All that bears on one claim. Each result comes with those of its targets that do."""

    package: str | None
    topic: Topic
    parts: list[tuple[Result, Sequence[str]]] = field(default_factory=list)

    @property
    def findings(self) -> list[Finding]:
        return [finding for result, labels in self.parts for finding in result.findings_on(labels)]


def claims_from(
    results: Sequence[Result], is_ignored: Callable[[Finding], bool], fails: Callable[[Finding], bool]
) -> list[Claim]:
    by_claim: dict[Hashable, _Grounds] = {}

    def add(result: Result) -> None:
        for topic in result.claims:
            key = result.package, topic.kind, topic.subject
            by_claim.setdefault(key, _Grounds(result.package, topic)).parts.append((result, topic.targets))

    for result in results:
        add(result)
    held = {(each.topic.kind, finding.identity) for each in by_claim.values() for finding in each.findings}
    for result in results:
        for finding in result.findings if result.claims else ():
            if (home := _home(finding)) and (home.kind, finding.identity) not in held:
                add(Result(claims=[home], package=result.package, how="read", findings=[finding]))
    of_pythons = {identity for kind, identity in held if kind is ClaimKind.PYTHON}
    return sorted((_claim(each, of_pythons, is_ignored, fails) for each in by_claim.values()), key=claim_order)


def _home(finding: Finding) -> Topic | None:
    return CONTENTS if isinstance(finding.cause, Absence) else _HOMES.get(finding.code)


def _is_pythons(finding: Finding, grounds: _Grounds, of_pythons: Collection[Hashable]) -> bool:
    """Whether a finding on a platform fails a Python's claim, and the wheel was not seen to fail there on every one."""
    if grounds.topic.kind is not ClaimKind.PLATFORM or finding.identity not in of_pythons:
        return False
    ran = {label for result, labels in grounds.parts if result.how == "ran" for label in labels}
    hit = {label for each in grounds.findings if each.identity == finding.identity for label in each.targets}
    return bool(hit) and not (ran and ran <= hit)


def _claim(
    grounds: _Grounds,
    of_pythons: Collection[Hashable],
    is_ignored: Callable[[Finding], bool],
    fails: Callable[[Finding], bool],
) -> Claim:
    """How it was checked is told by the first of the strongest results."""
    kind = grounds.topic.kind
    strongest = min((result for result, _ in grounds.parts), key=lambda result: _STRONGEST_FIRST.index(result.how))
    shown = [finding for finding in grounds.findings if not is_ignored(finding)]
    elsewhere = [finding for finding in shown if (_home(finding) or grounds.topic).kind is not kind]
    pythons = [each for each in shown if each not in elsewhere and _is_pythons(each, grounds, of_pythons)]
    own = [finding for finding in shown if finding not in (*elsewhere, *pythons)]
    stoppers = [
        each for result, _ in grounds.parts if result.how == "ran" for each in result.findings if each in elsewhere
    ]
    outage = next(filter(None, (result.outage_on(labels) for result, labels in grounds.parts)), None)
    claim = functools.partial(Claim, kind.value, grounds.topic.subject, package=grounds.package)
    if failing := list(filter(fails, own)):
        return claim("ran" if strongest.how == "ran" else "read", "failed", codes_of(failing))
    if outage:
        return claim("unchecked", "incomplete", outage)
    if strongest.how == "unchecked":
        return claim("unchecked", "skipped", strongest.reason)
    if stopping := grounds.findings if strongest.is_cut_short else list(filter(fails, stoppers)):
        return claim("unchecked", "skipped", f"stopped by {codes_of(stopping)}")
    if any(map(fails, pythons)):
        return claim(strongest.how, "passed", "but for the Pythons that fail")
    return claim(strongest.how, "passed", f"warning: {codes_of(own)}" if own else strongest.reason)
