"""`prove`: check every claim that a release makes."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from wheelproof.checks.table import run_checks
from wheelproof.commands.arguments import Paths, StrPath, as_list
from wheelproof.commands.options import Options
from wheelproof.dist.folders import distribution_paths, require_folder
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report
from wheelproof.pipeline.gathering import gather_built, gather_files, keep_if_passed
from wheelproof.pipeline.proof import plan_proof
from wheelproof.pipeline.session import opened, point_out_unused
from wheelproof.project.kinds import is_application, kind_of
from wheelproof.project.settings import load_settings


def prove(
    dists: Paths = (),
    *,
    project: StrPath | None = None,
    out: StrPath | None = None,
    no_publish: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Check that wheels and sdists work for users who have no lock, everywhere that they claim to.

    With none named, build them from the project. Nothing is written but `out`, which gets the files if they pass.
    With `no_publish` they are of a commit that is no release, so a local version is not refused.
    """
    settings = load_settings(project, options)
    if not dists and is_application(settings.root):
        raise _nothing_to_prove(settings.root)
    if settings.engine == "auto":
        settings = replace(settings, engine="uv")
    with opened("prove", settings) as context:
        context.resolvers = context.resolvers.with_fallback()
        context.collector.shows_claims = True
        if out is not None:
            require_folder(Path(out))

        releases = gather_files(context, distribution_paths(as_list(dists))) if dists else gather_built(context)
        run_checks(replace(plan_proof(context, releases), is_rehearsal=no_publish), context)

        point_out_unused(context, ["release"])
        if out is not None:
            keep_if_passed(context, releases, Path(out))
    return context.collector.report()


def _nothing_to_prove(root: Path) -> UsageError:
    """The answer to `prove` with no files named."""
    return UsageError(
        f"no wheel was named, and there is none to build: {kind_of(root).evidence}, so this is an application.\n"
        "`prove` checks what a wheel or an sdist claims to users who have no lock, and an application claims nothing.\n"
        "fix: `wheelproof run --locked` verifies its locks for every target, installs the main one, "
        "and runs its commands and tests. To prove files that were built elsewhere, name them"
    )
