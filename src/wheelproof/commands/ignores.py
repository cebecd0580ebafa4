"""Pointing out entries of the `ignore` setting that no longer match anything."""

from collections.abc import Collection

from wheelproof.commands.session import Session
from wheelproof.model.catalogue import RULES, Rule, Stage
from wheelproof.model.findings import Place
from wheelproof.model.report import FOREIGN
from wheelproof.system.files import shown


def point_out_unused(session: Session, stages: Collection[Stage]) -> None:
    """Only a run that could have met the finding can say that it is gone."""
    settings, collector = session.settings, session.collector
    if not settings.ignore or any(step.status == "incomplete" for step in collector.steps):
        return
    headers = session.project.headers()
    pythons = settings.python or [header.python for header in headers if header.python]
    platforms = settings.platforms or [platform for header in headers for platform in header.platforms]
    for chosen, configured in ((settings.chosen_pythons, pythons), (settings.chosen_platforms, platforms)):
        if chosen and not set(configured) <= set(chosen):
            return
    ran = {step.name for step in collector.steps if step.status != "skipped"}
    has_run = {"lock": "verify" in ran, "wheel": "import" in ran and all(s.reason != FOREIGN for s in collector.steps)}
    switches = {
        Rule.VULNERABLE: settings.audit,
        Rule.TOO_NEW: settings.min_age,
        Rule.MODULE_REMOVED: settings.against,
        Rule.TOO_LARGE: settings.max_size,
        Rule.TEST_FAILED: "pytest" in ran,
    }
    for entry in settings.ignore:
        rule = RULES[entry.code]
        could_match = rule.stage in stages and has_run[rule.stage] and switches.get(rule, True)
        if could_match and not any(map(entry.matches, collector.findings)):
            subject = " ".join(filter(None, [entry.code, entry.package, entry.module]))
            message = f"the ignore entry for {subject} ({entry.reason}) no longer matches anything"
            place = Place(shown(settings.root / "pyproject.toml"))
            collector.findings.append(Rule.UNUSED_IGNORE.at(place, message, package=entry.package, module=entry.module))
