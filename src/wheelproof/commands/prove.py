"""`prove`: check every claim that a release makes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from wheelproof.artifacts.keeping import require_folder
from wheelproof.commands.application import nothing_to_prove
from wheelproof.commands.arguments import Paths, StrPath, as_list
from wheelproof.commands.ignores import point_out_unused
from wheelproof.commands.keeping import keep_if_passed
from wheelproof.commands.options import Options
from wheelproof.commands.release_files import gather_releases
from wheelproof.commands.session import Session, opened
from wheelproof.commands.testing import trial_context
from wheelproof.model.report import Report, SkippedModule
from wheelproof.project.kinds import is_application
from wheelproof.project.settings import load_settings
from wheelproof.proving.checklist import check_claims, claims_of
from wheelproof.proving.environments import Environments
from wheelproof.proving.release import ReleaseFiles, ReleaseUnderProof
from wheelproof.proving.results import ClaimResult
from wheelproof.proving.virtual_members import check_virtual_members
from wheelproof.system.threads import parallel


def prove(
    dists: Paths = (), *, project: StrPath | None = None, out: StrPath | None = None, **options: Unpack[Options]
) -> Report:
    """Check that wheels and sdists work for users who have no lock, everywhere that they claim to.

    With none named, build them from the project. Nothing is written but `out`, which gets the files if they pass.
    """
    settings = load_settings(project, options)
    if not dists and is_application(settings.root):
        raise nothing_to_prove(settings.root)
    if settings.engine == "auto":
        settings = replace(settings, engine="uv")
    with opened("prove", settings) as session:
        if out is not None:
            require_folder(Path(out))
        gathered = gather_releases(session, as_list(dists))
        _prove_all(session, gathered.releases)
        _note_sources(session, gathered.releases)
        point_out_unused(session, ["release"])
        if out is not None:
            keep_if_passed(session, gathered.digests, Path(out))
    return session.collector.report()


def _prove_all(session: Session, releases: Sequence[ReleaseFiles]) -> None:
    context = trial_context(session)
    context = replace(context, resolvers=context.resolvers.with_fallback())
    environments = Environments(context, [modules for files in releases for modules in files.wheels])

    def check(files: ReleaseFiles) -> list[ClaimResult]:
        results = check_claims(ReleaseUnderProof(files, context, environments))
        return [*results, *check_virtual_members(files, context)]

    for files, results in zip(releases, parallel(check, releases, session.jobs), strict=True):
        _record(session, files, results)


def _note_sources(session: Session, releases: Sequence[ReleaseFiles]) -> None:
    """Name each dependency that came from the workspace or its own source, neither of which a user's installer sees."""
    workspace = session.project.workspace
    wheels = [modules.archive.wheel for files in releases for modules in files.wheels]
    needed = {name for wheel in wheels for name in wheel.dependency_names}
    notes = session.collector.notes
    for name in sorted(needed - {files.name for files in releases}):
        if workspace and workspace.member(name):
            if not workspace.is_virtual(name):
                notes.append(f"{name} came from the workspace, not from the index: publish it too")
        elif stated := session.project.sources().of(name):
            notes.append(f"{name} has its own source in {stated[0].place}, which your users' installers do not read")


def _record(session: Session, files: ReleaseFiles, results: Sequence[ClaimResult]) -> None:
    collector = session.collector
    collector.claims += claims_of(results, files.name, session.settings)
    for result in results:
        collector.findings += result.findings
        collector.notes += result.notes
        collector.skipped += [SkippedModule(module, reason) for module, reason in result.skipped_modules.items()]
