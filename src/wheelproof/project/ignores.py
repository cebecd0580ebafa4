"""Finding the entries of the `ignore` setting that no longer match anything."""

from collections.abc import Collection, Sequence

from wheelproof.model.catalogue import RULES, Area, Rule
from wheelproof.model.findings import Finding, IgnoreRule, Place
from wheelproof.model.report import Claim, ClaimKind, Step, StepKind
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.system.files import shown

# `wheel-missing` and `upload-refused` are left out: they depend on which of a release's files a run is given.
_CLAIM_BY_RULE = {
    Rule.LOWER_BOUND: ClaimKind.LOWEST,
    Rule.UPPER_BOUND: ClaimKind.NEWEST,
    Rule.SCRIPT_FAILED: ClaimKind.SCRIPT,
    Rule.VERSION_MISMATCH: ClaimKind.VERSION,
    Rule.SDIST_DIFFERS: ClaimKind.SDIST,
}
_DEPEND_ON_TARGET = (Rule.LOWER_BOUND, Rule.UPPER_BOUND, Rule.SCRIPT_FAILED)


def unused_ignores(
    project: Project,
    areas: Collection[Area],
    steps: Sequence[Step],
    findings: Sequence[Finding],
    claims: Sequence[Claim] = (),
) -> list[Finding]:
    """Report each entry that matched nothing. Only a run that could have met a finding can say that it is gone."""
    settings = project.settings
    if not settings.ignore:
        return []
    if any(step.status == "incomplete" for step in steps):
        return []
    if _leaves_targets_out(project):
        return []
    unused = []
    for entry in settings.ignore:
        rule = RULES[entry.code]
        if rule.area not in areas:
            continue
        could_match = _was_proved(rule, claims) if rule.area == "release" else _was_checked(rule, settings, steps)
        if could_match and not any(map(entry.matches, findings)):
            unused.append(_unused(entry, settings))
    return unused


def _leaves_targets_out(project: Project) -> bool:
    """Whether flags chose only some of the project's targets."""
    settings = project.settings
    headers = project.headers()
    pythons = settings.python or [header.python for header in headers if header.python]
    if _leaves_out(settings.chosen_pythons, pythons):
        return True
    platforms = settings.platforms or [platform for header in headers for platform in header.platforms]
    return _leaves_out(settings.chosen_platforms, platforms)


def _leaves_out(chosen: Collection[object], configured: Collection[object]) -> bool:
    return bool(chosen) and not set(configured).issubset(chosen)


def _was_checked(rule: Rule, settings: Settings, steps: Sequence[Step]) -> bool:
    ran = {step.name for step in steps if step.status != "skipped"}
    switches = {
        Rule.VULNERABLE: settings.audit,
        Rule.TOO_NEW: settings.min_age,
        Rule.MODULE_REMOVED: settings.against,
        Rule.TOO_LARGE: settings.max_size,
        Rule.TEST_FAILED: StepKind.PYTEST in ran,
    }
    if rule in switches and not switches[rule]:
        return False
    if rule.area == "lock":
        return StepKind.VERIFY in ran
    return StepKind.IMPORT in ran and not any(step.is_foreign for step in steps)


def _was_proved(rule: Rule, claims: Sequence[Claim]) -> bool:
    """Whether the claim that can raise this finding ran in full. Another claim's failure may have hidden it."""
    if any(claim.status in ("failed", "incomplete") for claim in claims):
        return False
    own = [claim for claim in claims if claim.claim == _CLAIM_BY_RULE.get(rule)]
    if not own:
        return False
    if rule in _DEPEND_ON_TARGET:
        own += [claim for claim in claims if claim.claim == ClaimKind.PLATFORM]
    return all(claim.how == "ran" for claim in own)


def _unused(entry: IgnoreRule, settings: Settings) -> Finding:
    subject = " ".join(filter(None, [entry.code, entry.package, entry.module]))
    message = f"the ignore entry for {subject} ({entry.reason}) no longer matches anything"
    place = Place(shown(settings.root / "pyproject.toml"))
    return Rule.UNUSED_IGNORE.at(place, message, package=entry.package, module=entry.module)
