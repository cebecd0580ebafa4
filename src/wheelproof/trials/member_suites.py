"""A workspace's tests, with a pytest of its own for each member. One pytest cannot import two `test_api.py`."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from wheelproof.model.errors import NoTests
from wheelproof.model.findings import Finding
from wheelproof.model.report import PytestResult
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.suite import pytest_settings, stated_test_paths
from wheelproof.project.workspace import Workspace
from wheelproof.system.files import absolute, relative, shown
from wheelproof.trials.environment import Environment
from wheelproof.trials.usertests import anchor_paths

Outcome = tuple[list[PytestResult], list[Finding]]
SuiteRunner = Callable[[Environment, Settings, Collection[str]], Outcome]


def run_by_member(
    run_suite: SuiteRunner, environment: Environment, project: Project, top_levels: Collection[str]
) -> Outcome:
    """Run `tests` with `run_suite`: once, or at a workspace's root once for each member that has some."""
    workspace = project.own_workspace
    if not workspace:
        return run_suite(environment, project.settings, top_levels)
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
                results, found = run_suite(environment, suite, top_levels)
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
