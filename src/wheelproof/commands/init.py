"""`init`: add what a project lacks, adopt the inputs and locks that it has, and overwrite nothing."""

from typing import Any

from wheelproof.commands.arguments import as_words
from wheelproof.commands.session import Session, opened
from wheelproof.model.report import Report, StepKind
from wheelproof.model.targets import Python
from wheelproof.project import scaffold
from wheelproof.project.adoption import first_settings
from wheelproof.project.carrying import carried_settings
from wheelproof.project.settings import Settings
from wheelproof.report.collector import Collector
from wheelproof.system.files import relative, shown


def init(settings: Settings) -> Report:
    """Give the project its settings, an input for the wheel's lock, a first test and a workflow."""
    with opened("init", settings) as session:
        collector = session.collector
        layout = session.project.layout
        pyproject = scaffold.read_pyproject(settings.root)
        _add_settings(session, pyproject)
        _create(collector, scaffold.wheel_input(layout))
        layout.folder.mkdir(parents=True, exist_ok=True)
        if test := scaffold.first_test(layout, pyproject.name):
            _create(collector, test)
        _add_workflow(session)
        collector.notes.append("next, run `wheelproof run` and commit the locks that it writes")
    return session.collector.report()


def _add_settings(session: Session, pyproject: scaffold.Pyproject) -> None:
    collector = session.collector
    subject = shown(pyproject.path)
    if pyproject.has_settings:
        collector.record(StepKind.INIT, "skipped", "it has settings already", subject)
        return

    def is_installed(python: Python) -> bool:
        return session.engines.interpreter(python) is not None

    carried = _carry_over(session)
    settings = first_settings(session.project, pyproject.requires_python, is_installed, carried)
    if settings.left_out:
        versions = ", ".join(settings.left_out)
        collector.notes.append(f"Python {versions} is not installed here, so it is not among the targets")
    scaffold.append_table(pyproject.path, settings.text)
    collector.record(StepKind.INIT, "passed", "added [tool.wheelproof]", subject)


def _carry_over(session: Session) -> dict[str, Any]:
    """Take over what uv and pip-tools were told about locking, and say what cannot be."""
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


def _add_workflow(session: Session) -> None:
    install_source = scaffold.own_install_source()
    workflow = scaffold.workflow(session.settings.root, install_source)
    was_created = _create(session.collector, workflow)
    if was_created and not install_source:
        note = f"set WHEELPROOF_SOURCE in {shown(workflow.path)} to where CI can install wheelproof from"
        session.collector.notes.append(note)


def _create(collector: Collector, file: scaffold.StarterFile) -> bool:
    was_created = file.create()
    if was_created:
        collector.record(StepKind.INIT, "passed", "created", shown(file.path))
    else:
        collector.record(StepKind.INIT, "skipped", "it exists already", shown(file.path))
    return was_created
