"""The user's own tests pass against what is installed."""

from wheelproof.checks.commands import jobs_for
from wheelproof.checks.imports.check import imports_pass
from wheelproof.checks.plan import Plan
from wheelproof.model.report import StepKind
from wheelproof.model.results import Result
from wheelproof.project.context import Context
from wheelproof.system.threads import parallel
from wheelproof.testenv.environment import add_tools, environment_for, is_installed
from wheelproof.testenv.spec import EnvSpec
from wheelproof.testenv.suites import run_all_tests


def check_tests(plan: Plan, context: Context) -> list[Result]:
    def check(spec: EnvSpec) -> Result:
        result = plan.result(StepKind.PYTEST, spec)
        if not imports_pass(context, spec):
            return result.skip("the imports did not pass")
        with result:
            _run(context, spec, result)
        return result

    specs = [
        spec for spec in plan.environments if spec.subject.has_tests and not spec.extra and is_installed(context, spec)
    ]
    return parallel(check, specs, jobs_for(context, specs))


def _run(context: Context, spec: EnvSpec, result: Result) -> None:
    environment = environment_for(context, spec)
    selection = add_tools(context, spec)
    result.add(selection.findings)
    result.notes += filter(None, [selection.note])
    top_levels: set[str] = set()
    if spec.subject.wheel:
        under_test = [wheel for wheel in spec.subject.siblings if wheel.archive.path in selection.local_files.values()]
        top_levels = {name.partition(".")[0] for wheel in under_test for name in wheel.modules}
    else:
        environment.put_on_path("_wheelproof_application", context.settings.root)
    result.tests, findings = run_all_tests(environment, context.project, top_levels)
    result.add(findings)
    result.reason = result.test_counts
