"""Each extra resolves for each target. One that a module or a script requires is installed, and makes it import."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from wheelproof.analysis.import_names import could_provide
from wheelproof.analysis.script_imports import script_imports
from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.dependencies import resolve_everywhere
from wheelproof.checks.imports.check import import_result, imports_in
from wheelproof.checks.imports.expected import LACKS_LIBRARY
from wheelproof.checks.install import install_result
from wheelproof.checks.names import name_result
from wheelproof.checks.plan import Plan, claim_result
from wheelproof.model.errors import Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.report import ClaimKind
from wheelproof.model.results import Result
from wheelproof.model.text import counted
from wheelproof.project.context import Context, shared
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import is_installed
from wheelproof.testenv.providers import extra_holding, installed_in, is_installable, named_by_extra
from wheelproof.testenv.selection import Selection, select
from wheelproof.testenv.spec import EnvSpec, asked_extras


def check_each_extra(plan: Plan, context: Context) -> Iterator[Result]:
    jobs = [(wheel, extra) for wheel in plan.targets for extra in sorted(wheel.package.extras)]
    for results in parallel(lambda job: _check(plan, context, *job), jobs, 2 * context.jobs):
        yield from results


def _check(plan: Plan, context: Context, wheel: Wheel, extra: str) -> list[Result]:
    results: list[Result] = []
    with claim_result(ClaimKind.EXTRA, extra, wheel.name) as summary:
        results += resolve_everywhere(plan, context, wheel, extra)
        summary.reason = f"resolved for {counted(sum(not result.reason for result in results), 'target')}"
        if not results:
            summary.skip("the wheel resolves for no target, even without it")
        newest = plan.newest(wheel)
        required = required_extras(context, newest) if newest else {}
        if obstacle := required.get(extra):
            summary.reason = f"resolved, but not installed, since {obstacle}"
            summary.notes.append(f"the extra {extra} was {summary.reason}")
        elif newest and extra in required:
            spec = newest.with_extra(extra)
            summary.how, summary.reason = "ran", f"installed on Python {spec.target.python.series}"
            results.append(install_result(plan, context, spec))
            if is_installed(context, spec):
                results += [import_result(plan, context, spec), name_result(plan, context, spec)]
            if any(LACKS_LIBRARY in result.skipped_modules.values() for result in results):
                for result in (summary, *results):
                    result.skip(f"it {LACKS_LIBRARY}")
    return [summary, *results]


@shared
def required_extras(context: Context, plain: EnvSpec) -> dict[str, str | None]:
    """The extras that something is waiting for, each with the reason not to install it, if there is one.

    Installing one extra can show that a module also waits for a second, so this goes on until none is new.
    """
    if not plain.package.extras or not is_installed(context, plain):
        return {}
    finder = _ExtraFinder(context, plain)
    missing = {*imports_in(context, plain).wanted.values(), *finder.missing_in_scripts()}
    wanted = finder.named | finder.providing(missing)
    required: dict[str, str | None] = {}
    while fresh := sorted(wanted - required.keys()):
        required |= {extra: finder.why_too_costly(extra) for extra in fresh}
        for lacking in parallel(finder.still_missing, [extra for extra in fresh if not required[extra]], context.jobs):
            wanted |= finder.providing(lacking - missing)
            missing |= lacking
    return required


@dataclass(frozen=True)
class _ExtraFinder:
    context: Context
    plain: EnvSpec

    @cached_property
    def selections(self) -> dict[str, Selection]:
        """What each extra that resolves would install."""
        selections = {}
        for extra in sorted(self.plain.package.extras):
            with contextlib.suppress(Defect, Unavailable):  # resolving for each target reports it
                selections[extra] = select(self.context, self.plain.with_extra(extra))
        return selections

    @cached_property
    def named(self) -> set[str]:
        """The extras that the settings or an entry point name."""
        named = {extra for point in self.plain.wheel.archive.entry_points for extra in point.extras}
        return named.union(asked_extras(self.context.settings, self.plain.package)).intersection(self.selections)

    def still_missing(self, extra: str) -> set[str]:
        spec = self.plain.with_extra(extra)
        return set(imports_in(self.context, spec).wanted.values()) if is_installed(self.context, spec) else set()

    def missing_in_scripts(self) -> Iterator[str]:
        """What the scripts' functions import that is not installed without an extra."""
        wheel = self.plain.wheel
        installed = installed_in(self.context, self.plain)
        for point in wheel.archive.entry_points:
            for site in script_imports(wheel, point.module, point.attribute) if point.is_script else ():
                imported = site.statement.module
                if not wheel.owns(imported) and not installed.of(imported):
                    yield imported.partition(".")[0]

    def providing(self, missing: Collection[str]) -> set[str]:
        extras = (
            self._by_name(module) or extra_holding(self.context, self.plain, module)
            for module in missing
            if is_installable(module)
        )
        return set(filter(None, extras))

    def _by_name(self, module: str) -> str | None:
        """The extra that brings a project named like the module. A direct, small one beats `all` or `dev`."""
        ranks = {}
        for extra, selection in self.selections.items():
            if any(could_provide(project, module) for project in selection.closure.reached):
                is_direct = any(could_provide(each.name, module) for each in named_by_extra(self.plain, extra))
                ranks[extra] = (not is_direct, len(selection.evidence_by_pin))
        return min(ranks, key=lambda extra: ranks[extra], default=None)

    def why_too_costly(self, extra: str) -> str | None:
        selection = self.selections[extra]
        needed_anyway = {pin.name for pin in select(self.context, self.plain).to_compile}
        compiled = [pin.name for pin in selection.to_compile if pin.name not in needed_anyway]
        if compiled and extra not in self.named:
            return f"{compiled[0]} would have to be compiled; --extra {extra} does that"
        if selection.is_larger_than(self.context.settings.max_extra_size):
            return "it is larger than max-extra-size"
        return None
