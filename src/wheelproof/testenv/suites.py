"""The user's tests: the project's suite, those of a workspace's members, and those beside the locks."""

import logging
import threading
import time
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import NoTests
from wheelproof.model.findings import Finding
from wheelproof.model.report import PytestResult
from wheelproof.model.text import counted, some
from wheelproof.project.context import Context
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.suite import pytest_settings, stated_test_paths
from wheelproof.project.workspace import Workspace
from wheelproof.report.wording import joined
from wheelproof.system.files import absolute, relative, shown
from wheelproof.testenv.environment import Environment, add_tools, environment_for
from wheelproof.testenv.pytest_run import (
    FailedTest,
    SuiteRun,
    SuiteScope,
    anchor_paths,
    guard_checkout,
    install_plugin,
    pytest_command,
    run_and_read,
    run_pytest,
)
from wheelproof.testenv.spec import EnvSpec
from wheelproof.testenv.unshipped import SOURCE_FOLDERS, find_unshipped

_TESTS_FOLDER = "tests"
_TEST_FILES = ("test_*.py", "*_test.py")
_TOOLS_HINT = "if a tool is missing, name its group in test-groups or its extra in test-extras"
_MOST_FINDINGS = 10
_REST = "the rest"
_LEAST_PATIENCE = 60  # seconds
_SLOWEST = 5  # times as long
_log = logging.getLogger(__name__)
# Every Python's run has the same folder, and a suite may write there.
_one_at_a_time = threading.Lock()


def suite_in(context: Context, spec: EnvSpec, timeout: float | None = None) -> SuiteRun:
    """Run all the tests, once in a run. What fails is run again, and is flaky if the whole suite then lets it pass."""

    def run() -> SuiteRun:
        first = run_tests(context, spec, timeout=timeout)
        if not first.failures or "" in first.failed:
            return first
        alone = run_tests(context, spec, frozenset(first.failed), timeout)
        if not any(map(alone.has_passed, first.failures)):
            return first
        second = run_tests(context, spec, timeout=timeout)
        flaky = [*filter(second.has_passed, first.failures), *filter(first.has_passed, second.failures)]
        failures = [failure for failure in second.failures if not first.has_passed(failure)]
        return replace(second, failures=failures, flaky=flaky, needs_all=any(map(alone.has_passed, failures)))

    return context.once((suite_in, spec), run)


def run_tests(
    context: Context, spec: EnvSpec, only: frozenset[str] = frozenset(), timeout: float | None = None
) -> SuiteRun:
    """Add the tools to the environment, and run the tests there."""
    assert spec.subject.suite
    project = spec.subject.suite.project
    project = replace(project, settings=replace(project.settings, test_timeout=timeout)) if timeout else project
    environment = environment_for(context, spec)
    installed = add_tools(context, spec).local_files.values()
    under_test = [wheel for wheel in spec.subject.siblings if wheel.archive.path in installed]
    top_levels = {name.partition(".")[0] for wheel in under_test for name in wheel.modules}
    if not spec.subject.wheel:
        environment.put_on_path("_wheelproof_application", project.settings.root)
    unshipped = find_unshipped(project, top_levels, environment.site)
    log = environment.runner.folder("imported") / "names"
    log.touch()
    guard_checkout(environment, unshipped, log)
    _log.info("running %s on Python %s", counted(len(only), "failed test") if only else "the tests", spec.target.python)
    started = time.monotonic()
    run = _run_both(environment, project, SuiteScope(top_levels, only))
    return replace(
        run,
        failures=[
            replace(each, hint=unshipped.hint_for("\n".join([each.why, *each.output])) or each.hint)
            for each in run.failures
        ],
        warnings=list(unshipped.warnings(log.read_text("utf-8").split())),
        seconds=time.monotonic() - started,
    )


def failures_again(context: Context, spec: EnvSpec, failures: Sequence[FailedTest], like: SuiteRun) -> list[FailedTest]:
    """Which of some tests fail in another environment. They get time in proportion to the run that is `like` it."""
    names = frozenset(failure.name for failure in failures)
    only = frozenset() if like.needs_all or "" in names else names
    run = run_tests(context, spec, only, patience(context, like))
    own = {failure.name: failure for failure in run.failures}
    return [own.get(each.name, each) for each in failures if run.has_failed(each)]


def patience(context: Context, like: SuiteRun) -> float:
    """With other versions a test may hang, and a search makes many runs."""
    return min(context.settings.test_timeout, round(_LEAST_PATIENCE + _SLOWEST * like.seconds))


def _run_both(environment: Environment, project: Project, scope: SuiteScope) -> SuiteRun:
    """Run the project's suite and the tests beside the locks, each with its own pytest settings.

    The arguments go to the suite, unless there is none or they name the other tests.
    """
    settings = project.settings
    layout = project.layout
    arguments = settings.pytest_args
    _, named = anchor_paths(arguments)
    run = SuiteRun()
    if settings.tests and not _any_within(named, [layout.folder]):
        run = _run_by_member(environment, project, scope)
        if named or not layout.tests():
            return run
        arguments = ()
    timeout = settings.test_timeout
    run.extend(
        run_pytest(environment, scope, folder=layout.folder, files=layout.tests(), arguments=arguments, timeout=timeout)
    )
    return run


def _run_suite(environment: Environment, settings: Settings, scope: SuiteScope) -> SuiteRun:
    """Run `tests`. The wheels' modules come from the environment, whatever the suite puts on sys.path."""
    root = settings.root
    paths = [absolute(path) for path in settings.tests]
    packages = _packages_with_tests(root, paths, scope.top_levels)
    borrowed = {name: str(folder) for name, folder in _borrowed(root, paths, packages, environment.site)}
    install_plugin(environment, scope, borrowed)
    arguments, named = anchor_paths(settings.pytest_args)
    command = pytest_command(environment)
    if _has_needless_coverage(environment, arguments):
        command.append("--no-cov")
    if not _any_within(named, paths):
        command += [str(path) for path in paths if path != root]  # for the root, `testpaths` decides
    variables = {}
    if packages:
        variables["PY_IGNORE_IMPORTMISMATCH"] = "1"  # pytest collects the checkout's file, and gets the wheel's
    with _one_at_a_time:
        return run_and_read(
            replace(environment, application=root),
            scope,
            [*command, *arguments],
            timeout=settings.test_timeout,
            variables=variables,
            setup_hint=_TOOLS_HINT,
        )


def _any_within(paths: Sequence[Path], folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(absolute(folder)) for path in paths for folder in folders)


def _has_needless_coverage(environment: Environment, arguments: Sequence[str]) -> bool:
    """A `--cov` in the project's settings may measure the checkout, which does not run, and so miss its threshold."""
    is_asked_for = any(word.startswith("--cov") for word in arguments)
    return not is_asked_for and any(environment.site.glob("pytest_cov-*.dist-info"))


def _packages_with_tests(root: Path, paths: Sequence[Path], top_levels: Collection[str]) -> list[Path]:
    """The checkout's copies of the wheel's packages, where pytest will collect inside them."""
    packages = [root / source / name for source in SOURCE_FOLDERS for name in sorted(top_levels)]
    overlapping = [package for package in packages if _any_within(paths, [package]) or _any_within([package], paths)]
    return [package for package in overlapping if package.is_dir()]


def _borrowed(root: Path, paths: Sequence[Path], packages: Sequence[Path], site: Path) -> Iterator[tuple[str, Path]]:
    """The modules of test code that come from the checkout, each with the folder that holds it."""
    if _any_within(paths, [root / _TESTS_FOLDER]):
        yield _TESTS_FOLDER, root  # as under `python -m pytest`, even with no __init__.py
    for package in packages:
        for path in _test_code(package, paths, site):
            parts = path.relative_to(package.parent).with_suffix("").parts
            yield ".".join(parts), path.parent


def _test_code(package: Path, paths: Sequence[Path], site: Path) -> Iterator[Path]:
    """The test code inside a package. Only a name that is sure to mean tests can replace what the wheel ships."""
    yield from package.rglob(_TESTS_FOLDER)
    yield from package.rglob("conftest.py")
    candidates = [file for pattern in _TEST_FILES for file in package.rglob(pattern)]
    for path in paths:
        if path.is_relative_to(package):
            candidates += [path, path.parent]
    for path in candidates:
        is_inside = package in path.parents
        if is_inside and not (site / path.relative_to(package.parent)).exists():
            yield path


def _run_by_member(environment: Environment, project: Project, scope: SuiteScope) -> SuiteRun:
    """Run `tests`: once, or at a workspace's root once for each member that has some."""
    workspace = project.own_workspace
    if not workspace:
        return _run_suite(environment, project.settings, scope)
    run = SuiteRun()
    empty: list[str] = []
    has_run = False
    for suite in member_suites(workspace, project.settings):
        if absent := _absent_package(environment, workspace, suite.root):
            name = relative(suite.root, workspace.root)
            run.tests.append(PytestResult(name, "skipped", 0.0, f"no wheel of {absent} is installed here"))
            continue
        try:
            with _importable(environment, workspace, suite.root):
                own = _run_suite(environment, suite, scope)
        except NoTests:
            empty += map(shown, suite.tests)
            continue
        has_run = True
        run.extend(replace(own, tests=[_named_from_root(result, suite.root, workspace) for result in own.tests]))
    is_selection = has_run and project.settings.pytest_args  # `-k` may leave nothing of a member
    if empty and not run.failures and not is_selection:
        raise NoTests(f"pytest found no test to run in {', '.join(empty)}")
    return run


def member_suites(workspace: Workspace, settings: Settings) -> list[Settings]:
    """The settings of each pytest run. What the root's `testpaths` covers is meant to run from the root."""
    shared = stated_test_paths(workspace.root)
    by_folder: dict[Path, list[Path]] = {}
    for path in map(absolute, settings.tests):
        folder = workspace.root
        member = workspace.owner(path)
        if member and not any(map(path.is_relative_to, shared)):
            folder = member.folder
        by_folder.setdefault(folder, []).append(path)
    suites = [replace(settings, root=folder, tests=tuple(paths)) for folder, paths in by_folder.items()]
    return [_with_shared_fixtures(suite, workspace) for suite in _selected(suites, settings)]


def _selected(suites: list[Settings], settings: Settings) -> list[Settings]:
    """If the arguments name tests, only the suites that have them, each without the others' paths."""
    arguments, named = anchor_paths(settings.pytest_args)
    selected = []
    for suite in suites:
        own = [path for path in named if any(map(path.is_relative_to, suite.tests))]
        foreign = {str(path) for path in named if path not in own}
        if own:
            kept = tuple(word for word in arguments if word.partition("::")[0] not in foreign)
            selected.append(replace(suite, pytest_args=kept))
    return selected or suites


def _with_shared_fixtures(suite: Settings, workspace: Workspace) -> Settings:
    """With no settings of its own, a member gets the root's conftest.py, as under `pytest` at the root."""
    root = workspace.root
    if suite.root == root or pytest_settings(suite.root) or not (root / "conftest.py").is_file():
        return suite
    return replace(suite, pytest_args=(f"--confcutdir={root}", *suite.pytest_args))


def _absent_package(environment: Environment, workspace: Workspace, folder: Path) -> str | None:
    """The member in a folder, if its wheel is not part of the run or is not for this Python."""
    member = workspace.owner(folder)
    if not member or not member.is_package or folder == workspace.root or member.name in environment.records():
        return None
    return member.name


@contextmanager
def _importable(environment: Environment, workspace: Workspace, folder: Path) -> Iterator[None]:
    """Let the tests of a member with no wheel import its code."""
    if any(member.folder == folder for member in workspace.packages):
        yield
        return
    hook = environment.put_on_path("_wheelproof_member", folder)
    try:
        yield
    finally:
        hook.unlink(missing_ok=True)


def _named_from_root(result: PytestResult, folder: Path, workspace: Workspace) -> PytestResult:
    """pytest names a test from the folder that has its settings, so two members' names could be the same."""
    prefix = relative(folder, workspace.root) + "/"
    if folder == workspace.root or result.name.startswith(prefix):
        return result
    return replace(result, name=prefix + result.name)


def findings_for(failures: Iterable[FailedTest], hint: str | None = None) -> list[Finding]:
    """A finding for each cause. After the first few, the rest are one. `hint` is for those that have none."""
    groups: dict[Hashable, list[FailedTest]] = {}
    for failure in failures:
        is_rest = len(groups) >= _MOST_FINDINGS and failure.cause not in groups
        groups.setdefault(_REST if is_rest else failure.cause or (failure.why, *failure.output), []).append(failure)
    findings = []
    for cause, (first, *others) in groups.items():
        names = some(dict.fromkeys(each.name for each in (first, *others)))
        lines = [joined(" failed: ", names, first.why) or "", *first.output]
        if cause == _REST:
            lines = [f"{names} failed too"]
        findings.append(Rule.TEST_FAILED.at(first.place, "\n".join(lines), first.hint or hint, cause=("test", cause)))
    return findings
