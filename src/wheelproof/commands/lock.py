"""`lock`: regenerate the locks, or check whether they are stale."""

from __future__ import annotations

from typing import Unpack

from wheelproof.commands.arguments import Paths, StrPath, Words, as_list, as_paths, as_words
from wheelproof.commands.options import Options
from wheelproof.dist.folders import wheel_paths
from wheelproof.model.errors import UsageError
from wheelproof.model.report import Report
from wheelproof.pipeline.locking import (
    ask_backends,
    check_for_staleness,
    lock_options_from,
    use_build_lock,
    write_locks,
)
from wheelproof.pipeline.relocking import fit_fixes
from wheelproof.pipeline.session import opened
from wheelproof.project.layout import LockSpec
from wheelproof.project.planning import named_spec, wanted_specs
from wheelproof.project.settings import load_settings
from wheelproof.system.files import absolute


def lock(
    inputs: Paths = (),
    *,
    project: StrPath | None = None,
    wheels: Paths = (),
    output: StrPath | None = None,
    groups: Words = (),
    check: bool = False,
    upgrade: bool = False,
    upgrade_packages: Words = (),
    refresh_hashes: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Regenerate the project's locks, or the one lock of `inputs`, and move them into place together.

    With `check`, write nothing, and report a lock that would change as `stale`.
    """
    if check and (upgrade or upgrade_packages or refresh_hashes):
        raise UsageError("--check changes nothing, so it cannot go with --upgrade, -P or --refresh-hashes")
    named = LockSpec(
        "", tuple(as_paths(inputs)), groups=tuple(as_words(groups or ())), output=absolute(output) if output else None
    )
    with opened("lock", load_settings(project, options), named) as context:
        fit_fixes(
            context,
            {**options, "inputs": inputs, "output": output, "groups": groups, "wheels": wheels, "project": project},
        )
        asked = lock_options_from(
            context, upgrade=upgrade, packages=as_words(upgrade_packages), refresh_hashes=refresh_hashes
        )
        use_build_lock(context, None if check else asked)

        packages = []
        if paths := wheel_paths(as_list(wheels)):
            from wheelproof.pipeline.gathering import gather_files, wheel_packages  # slow to import

            packages = wheel_packages(gather_files(context, paths))
        if not context.collector.has_stopped:
            ask_backends(context, wanted_specs(context.layout, named), packages)
        if not context.collector.has_stopped:
            only = named_spec(context.project, named.inputs, named.output, named.groups)
            if check:
                check_for_staleness(context, packages, only)
            else:
                write_locks(context, packages, asked, only)
    return context.collector.report()
