"""Pointing out entries of the `ignore` setting that no longer match anything."""

from collections.abc import Collection

from wheelproof.commands.session import Session
from wheelproof.model.catalogue import Stage
from wheelproof.project.ignores import unused_ignores


def point_out_unused(session: Session, stages: Collection[Stage]) -> None:
    """Record a warning for each unused entry that belongs to one of these stages."""
    collector = session.collector
    collector.findings += unused_ignores(session.project, stages, collector.steps, collector.findings, collector.claims)
