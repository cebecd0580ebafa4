"""`report`: one result from the reports of several CI jobs."""

from collections.abc import Sequence
from pathlib import Path

from wheelproof.formats.requirements import Reader
from wheelproof.model.report import Report
from wheelproof.project.matrix import expected_labels, without_runner
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.report.document import read_report, report_files
from wheelproof.report.merging import JobReport, foreign_labels, mentioned_targets, merge
from wheelproof.system.interpreters import detect_host
from wheelproof.system.secrets import redact


def merge_reports(settings: Settings, paths: Sequence[Path]) -> Report:
    """Merge the JSON reports in these files and folders."""
    jobs = [JobReport(file.name, read_report(file)) for file in report_files(paths)]
    expected = _expected(settings, jobs)
    unrunnable = without_runner([*expected, *foreign_labels(jobs)])
    return merge(jobs, expected, redact, strict=settings.strict, unrunnable=unrunnable)


def _expected(settings: Settings, jobs: Sequence[JobReport]) -> list[str]:
    """The targets that the jobs must cover between them."""
    with_targets = [job for job in jobs if not job.is_proof]
    if not with_targets:
        return []
    project = Project(settings, Reader(settings.root), detect_host())
    return list(expected_labels(project, mentioned_targets(with_targets), foreign_labels(with_targets)))
