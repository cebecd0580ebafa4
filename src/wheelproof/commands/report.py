"""`report`: one verdict from the reports of several CI jobs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelproof.formats.requirements import Reader
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import merged
from wheelproof.model.report import FOREIGN, Ignored, Report
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.report.collector import Collector
from wheelproof.report.document import read_report
from wheelproof.system.host import detect_host


def merge_reports(settings: Settings, paths: Sequence[Path]) -> Report:
    files = [file for path in paths for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    if not files:
        raise UsageError("there is no JSON report to merge")
    collector = Collector("report", settings.strict)
    ignored: list[Ignored] = []
    for file in files:
        report = read_report(file)
        collector.findings += report.findings
        collector.steps += report.steps
        collector.changes += report.changes
        collector.skipped += report.skipped
        collector.tests += report.tests
        collector.wheels += report.wheels
        collector.notes += report.notes
        ignored += report.ignored
        if report.error is not None:
            collector.record("report", "incomplete", f"the job could not begin: {report.error}", file.name)
        elif report.status == "failed" and not any(step.status == "failed" for step in report.steps):
            collector.record("report", "failed", "the job failed", file.name)
    # Any job can verify every target, but only the job on a target's own machine can test it.
    installs = any(step.name == "install" and step.targets for step in collector.steps)
    deciding = [
        s
        for s in collector.steps
        if s.reason != FOREIGN and (not installs or s.name == "install" or s.status == "failed")
    ]
    covered = {target for step in deciding for target in step.targets}
    if missing := [target for target in _expected(settings, collector) if target not in covered]:
        collector.record("report", "incomplete", "no report covers the target", targets=missing)
    collector.steps = list(dict.fromkeys(step for step in collector.steps if step.reason != FOREIGN))
    reasons = {entry.finding.on(): entry.reason for entry in ignored}
    together = (Ignored(finding, reasons[finding.on()]) for finding in merged(entry.finding for entry in ignored))
    return replace(collector.report(), ignored=tuple(together))


def _expected(settings: Settings, collector: Collector) -> list[str]:
    """The configured targets, and any that a job passed on to another machine. This machine sets no default."""
    project = Project(settings, Reader(settings.root), detect_host())
    headers = project.headers()
    seen = [name.split() for step in collector.steps for name in step.targets if name.count(" ") == 1]
    has_pythons = settings.chosen_pythons or settings.python or any(header.python for header in headers)
    has_platforms = settings.chosen_platforms or settings.platforms or any(header.platforms for header in headers)
    pythons = project.pythons(headers) if has_pythons else sorted({python for python, _ in seen})
    platforms = project.platforms(headers) if has_platforms else sorted({platform for _, platform in seen})
    configured = [f"{python} {platform}" for python in pythons for platform in platforms]
    passed_on = [name for step in collector.steps if step.reason == FOREIGN for name in step.targets]
    is_narrowed = settings.chosen_pythons or settings.chosen_platforms
    return list(
        dict.fromkeys([*(configured if has_pythons or has_platforms else []), *([] if is_narrowed else passed_on)])
    )
