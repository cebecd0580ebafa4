"""The user's tests: the project's suite, those of a workspace's members, and those beside the locks."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wheelproof.model.errors import NoTests
from wheelproof.model.findings import Finding, Fix
from wheelproof.model.report import PytestResult
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.suite import pytest_settings, stated_test_paths
from wheelproof.project.workspace import Workspace
from wheelproof.system.files import absolute, relative, shown
from wheelproof.testenv.environment import Environment
from wheelproof.testenv.pytest_run import (
    anchor_paths,
    guard_checkout,
    install_plugin,
    pytest_command,
    run_and_judge,
    run_pytest,
)
from wheelproof.testenv.unshipped import SOURCE_FOLDERS, Unshipped, find_unshipped

_TESTS_FOLDER = "tests"
_TEST_FILES = ("test_*.py", "*_test.py")
_TOOLS_HINT = "if a tool is missing, name its group in test-groups or its extra in test-extras; --keep helps to debug"
# Every Python's run has the same folder, and a suite may write there.
_one_at_a_time = threading.Lock()
Tested = tuple[list[PytestResult], list[Finding]]


def run_all_tests(environment: Environment, project: Project, top_levels: Collection[str] = ()) -> Tested:
    """Run the user's tests. `top_levels` has the modules of the wheels under test, and is empty for an application."""
    unshipped = find_unshipped(project, top_levels, environment.site)
    log = environment.runner.folder("imported") / "names"
    log.touch()
    guard_checkout(environment, unshipped, log)
    tests, failures = _run_both(environment, project, top_levels)
    findings = [_with_cause(failure, unshipped) for failure in failures]
    findings += unshipped.warnings(log.read_text("utf-8").split())
    return tests, findings


def _with_cause(failure: Finding, unshipped: Unshipped) -> Finding:
    hint = unshipped.hint_for(failure.message)
    return failure.with_fix(Fix(hint)) if hint else failure


def _run_both(environment: Environment, project: Project, top_levels: Collection[str]) -> Tested:
    """Run the project's suite and the tests beside the locks, each with its own pytest settings.

    The arguments go to the suite, unless there is none or they name the other tests.
    """
    settings = project.settings
    layout = project.layout
    arguments = settings.pytest_args
    _, named = anchor_paths(arguments)
    tests: list[PytestResult] = []
    findings: list[Finding] = []
    if settings.tests and not _any_within(named, [layout.folder]):
        tests, findings = _run_by_member(environment, project, top_levels)
        if named or not layout.tests():
            return tests, findings
        arguments = ()
    more_tests, more_findings = run_pytest(
        environment,
        folder=layout.folder,
        files=layout.tests(),
        arguments=arguments,
        top_levels=top_levels,
        timeout=settings.test_timeout,
    )
    return tests + more_tests, findings + more_findings


def _run_suite(environment: Environment, settings: Settings, top_levels: Collection[str]) -> Tested:
    """Run `tests`. The modules in `top_levels` come from the environment, whatever the suite puts on sys.path."""
    root = settings.root
    paths = [absolute(path) for path in settings.tests]
    packages = _packages_with_tests(root, paths, top_levels)
    borrowed = {name: str(folder) for name, folder in _borrowed(root, paths, packages, environment.site)}
    install_plugin(environment, top_levels, borrowed)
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
        return run_and_judge(
            replace(environment, application=root),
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


def _run_by_member(environment: Environment, project: Project, top_levels: Collection[str]) -> Tested:
    """Run `tests`: once, or at a workspace's root once for each member that has some."""
    workspace = project.own_workspace
    if not workspace:
        return _run_suite(environment, project.settings, top_levels)
    tests: list[PytestResult] = []
    findings: list[Finding] = []
    empty: list[str] = []
    has_run = False
    for suite in member_suites(workspace, project.settings):
        if absent := _absent_package(environment, workspace, suite.root):
            name = relative(suite.root, workspace.root)
            tests.append(PytestResult(name, "skipped", 0.0, f"no wheel of {absent} is installed here"))
            continue
        try:
            with _importable(environment, workspace, suite.root):
                results, found = _run_suite(environment, suite, top_levels)
        except NoTests:
            empty += map(shown, suite.tests)
            continue
        has_run = True
        tests += [_named_from_root(result, suite.root, workspace) for result in results]
        findings += found
    is_selection = has_run and project.settings.pytest_args  # `-k` may leave nothing of a member
    if empty and not findings and not is_selection:
        raise NoTests(f"pytest found no test to run in {', '.join(empty)}")
    return tests, findings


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
