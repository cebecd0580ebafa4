"""`init`: look at a project, add what it lacks, adopt what it has, and overwrite nothing."""

from collections.abc import Sequence
from typing import Any

from wheelproof.commands.arguments import as_words
from wheelproof.commands.session import Session, opened
from wheelproof.model.report import Report, StepKind
from wheelproof.model.targets import Python
from wheelproof.project.settings import Settings
from wheelproof.project.suite import tests_left_out
from wheelproof.report.collector import Collector
from wheelproof.scaffold import scaffold
from wheelproof.scaffold.adoption import AdoptedLock, first_settings, setting_lines
from wheelproof.scaffold.application import application_locks
from wheelproof.scaffold.carrying import carried_settings
from wheelproof.scaffold.survey import Survey, describe, survey
from wheelproof.system.files import relative, shown


def init(settings: Settings) -> Report:
    """Give the project the settings, inputs, first test and workflows that suit it, and say what was found."""
    with opened("init", settings) as session:
        found = survey(session.layout, session.runner)
        session.collector.notes.extend(describe(found))
        if found.is_application:
            _set_up_application(session, found)
        else:
            _set_up_package(session, found)
        _add_workflows(session.collector, found)
        session.collector.notes.append("next, run `wheelproof run` and commit the locks that it writes")
    return session.collector.report()


def _set_up_application(session: Session, found: Survey) -> None:
    locks = application_locks(session.layout, found)
    _add_settings(session, found, locks.tables)
    if found.has_settings and locks.tables:
        return  # these inputs would be wrong without their tables
    for file in locks.files:
        _create(session.collector, file)
    if not found.tests and not session.settings.commands:
        session.collector.notes.append("name a command that starts the application in the `commands` setting")


def _add_settings(session: Session, found: Survey, more_locks: Sequence[AdoptedLock] = ()) -> None:
    collector = session.collector
    path = found.root / "pyproject.toml"
    if found.has_settings:
        collector.record(StepKind.INIT, "skipped", "it has settings already", shown(path))
        _note_tests_to_add(session, found)
        return

    def is_installed(python: Python) -> bool:
        return session.resolvers.interpreter(python) is not None

    settings = first_settings(
        session.project,
        found.python_range,
        is_installed,
        found.suite_settings | _carry_over(session),
        classified=found.metadata.classified_minors,
        more_locks=more_locks,
    )
    for lock in settings.locks:
        if lock.input.exists():
            collector.notes.append(f"found {shown(lock.input)}, which becomes the input of the lock {lock.name}")
    if settings.left_out:
        versions = ", ".join(settings.left_out)
        collector.notes.append(f"Python {versions} is not installed here, so it is not among the targets")
    scaffold.append_table(path, settings.text)
    collector.record(StepKind.INIT, "passed", "added [tool.wheelproof]", shown(path))


def _note_tests_to_add(session: Session, found: Survey) -> None:
    """Say which of the tests that were found the existing settings leave out."""
    notes = session.collector.notes
    if found.tests and not session.settings.tests:
        lines = "; ".join(setting_lines(found.suite_settings))
        notes.append(f"to run those tests, add {lines}")
    elif left_out := tests_left_out(session.project):
        paths = ", ".join(relative(path, found.root) for path in left_out)
        notes.append(f"add {paths} to `tests`")


def _set_up_package(session: Session, found: Survey) -> None:
    collector = session.collector
    layout = session.layout
    _add_settings(session, found)
    tools = scaffold.wheel_input(layout, found)
    if not _create(collector, tools) and found.tools.copied and not found.has_settings:
        collector.notes.append(f"add the tests' tools from {found.tools.origin} to {shown(tools.path)}")
    layout.folder.mkdir(parents=True, exist_ok=True)
    if test := scaffold.first_test(layout, found):
        _create(collector, test)


def _carry_over(session: Session) -> dict[str, Any]:
    """Take over what other tools were told about locking, and say what cannot be."""
    collector = session.collector
    root = session.settings.root
    carried = carried_settings(root)
    settings = dict(carried.settings)
    if carried.constraints:
        file = scaffold.constraints_file(session.layout, carried.constraints)
        if _create(collector, file):
            settings["constraints"] = [*as_words(settings.get("constraints", ())), relative(file.path, root)]
        else:
            carried.left_behind.append(f"uv's constraint-dependencies: {shown(file.path)} exists already")
    if carried.origins:
        collector.notes.append(f"carried over {', '.join(carried.origins)}")
    collector.notes += [f"left behind {reason}" for reason in carried.left_behind]
    return settings


def _add_workflows(collector: Collector, found: Survey) -> None:
    install_source = scaffold.own_install_source()
    created = [_create(collector, workflow) for workflow in scaffold.workflows(found, install_source)]
    if any(created) and not install_source:
        collector.notes.append(
            "set GitHub's repository variable WHEELPROOF_SOURCE to where CI can install wheelproof from"
        )


def _create(collector: Collector, file: scaffold.StarterFile) -> bool:
    was_created = file.create()
    if was_created:
        collector.record(StepKind.INIT, "passed", "created", shown(file.path))
    else:
        collector.record(StepKind.INIT, "skipped", "it exists already", shown(file.path))
    return was_created
