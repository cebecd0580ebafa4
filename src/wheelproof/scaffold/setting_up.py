"""What `init` does: add what the project lacks, adopt what it has, and overwrite nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.findings import Finding
from wheelproof.model.pins import excluding_each_other, parse_requirement
from wheelproof.model.report import StepKind
from wheelproof.model.targets import Python
from wheelproof.project.config_files import lines_at
from wheelproof.project.context import Context
from wheelproof.project.planning import plan, require_safe_outputs
from wheelproof.project.settings import load_settings
from wheelproof.project.suite import tests_left_out
from wheelproof.report.wording import joined
from wheelproof.scaffold.adoption import AdoptedLock, first_settings, only_included, setting_lines
from wheelproof.scaffold.application import application_locks
from wheelproof.scaffold.carrying import carried_settings
from wheelproof.scaffold.starters import (
    StarterFile,
    append_table,
    constraints_file,
    first_test,
    own_install_source,
    wheel_input,
    workflows,
)
from wheelproof.scaffold.survey import Survey, describe, survey
from wheelproof.system.files import relative, shown


def set_up(context: Context) -> None:
    found = survey(context.layout, context.runner)
    context.collector.notes.extend(describe(found))
    if not found.has_settings:
        _leave_out_parts(context, found)
    if found.is_application:
        _set_up_application(context, found)
    else:
        _set_up_package(context, found)
    _add_workflows(context, found)
    context.collector.add(_obstacles(context))
    context.note("next, run `wheelproof run` and commit the locks that it writes")


def _leave_out_parts(context: Context, found: Survey) -> None:
    parts = only_included(context.layout, found.tools.file, is_application=found.is_application)
    names = tuple(relative(path, found.root) for path in parts)
    context.project = replace(context.project, settings=replace(context.settings, exclude_inputs=names))
    context.collector.notes += [f"found that {name} is only included, so it gets no lock of its own" for name in names]


def _obstacles(context: Context) -> Iterator[Finding]:
    """What would stop a first lock, as far as that shows without an index or a build."""
    root = context.settings.root
    try:
        project = replace(context.project, settings=load_settings(root, {}))
        jobs = plan(project, (), writing=True).jobs
        require_safe_outputs(project, jobs)
        for inputs in filter(None, (job.inputs for job in jobs)):
            inputs.require_hashable()
            own = [parse_requirement(text) for wheel in inputs.wheels for text in wheel.requires]
            asked = [*inputs.requirements, *own]
            for name in excluding_each_other([*asked, *inputs.constraints]) & {each.name for each in asked}:
                clashing = [each for each in (*asked, *inputs.constraints) if each.name == name and each.specifier]
                listed = ", ".join(joined(" from ", str(each), str(each.via or "")) for each in clashing)
                yield Rule.UNRESOLVABLE.at(
                    clashing[0], f"this cannot be locked, since these exclude each other: {listed}"
                )
    except UsageError as error:
        yield Rule.LOCK_INVALID.at(None, f"this cannot be locked: {error}", "correct that, then run `wheelproof run`")


def _set_up_application(context: Context, found: Survey) -> None:
    locks = application_locks(context.layout, found)
    _add_settings(context, found, locks.tables)
    if found.has_settings and locks.tables:
        return  # these inputs would be wrong without their tables
    for file in locks.files:
        _create(context, file)
    if not found.tests and not context.settings.commands:
        context.note("name a command that starts the application in the `commands` setting")


def _add_settings(context: Context, found: Survey, more_locks: Sequence[AdoptedLock] = ()) -> None:
    path = found.root / "pyproject.toml"
    if found.has_settings:
        context.step(StepKind.INIT, shown(path)).skip("it has settings already")
        _note_tests_to_add(context, found)
        return

    def is_installed(python: Python) -> bool:
        return context.resolvers.interpreter(python) is not None

    excluded = {"exclude-inputs": context.settings.exclude_inputs} if context.settings.exclude_inputs else {}
    settings = first_settings(
        context.project,
        found.python_range,
        is_installed,
        found.suite_settings | excluded | _carry_over(context),
        classified=found.metadata.classified_minors,
        more_locks=more_locks,
    )
    for lock in settings.locks:
        if lock.input.exists():
            context.note(f"found {shown(lock.input)}, which becomes the input of the lock {lock.name}")
    context.collector.notes += [f"guessed {guess}" for guess in settings.guesses]
    if settings.left_out:
        versions = ", ".join(settings.left_out)
        context.note(f"the targets leave out what is not installed here: Python {versions}")
    append_table(path, settings.text)
    context.step(StepKind.INIT, shown(path)).reason = "added [tool.wheelproof]"


def _note_tests_to_add(context: Context, found: Survey) -> None:
    """Say which of the tests that were found the existing settings leave out."""
    notes = context.collector.notes
    if found.tests and not context.settings.tests:
        lines = "; ".join(setting_lines(found.suite_settings))
        notes.append(f"to run those tests, add {lines}")
    elif left_out := tests_left_out(context.project):
        paths = ", ".join(relative(path, found.root) for path in left_out)
        notes.append(f"add {paths} to `tests`")


def _set_up_package(context: Context, found: Survey) -> None:
    layout = context.layout
    _add_settings(context, found)
    tools = wheel_input(layout, found)
    if not _create(context, tools) and found.tools.copied and not found.has_settings:
        context.note(f"add the tests' tools from {found.tools.origin} to {shown(tools.path)}")
    layout.folder.mkdir(parents=True, exist_ok=True)
    if test := first_test(layout, found):
        _create(context, test)


def _carry_over(context: Context) -> dict[str, Any]:
    """Take over what other tools were told about locking, and say what cannot be."""
    root = context.settings.root
    carried = carried_settings(root)
    settings = dict(carried.settings)
    if carried.constraints:
        file = constraints_file(context.layout, carried.constraints)
        if _create(context, file):
            settings["constraints"] = [*lines_at(settings, "constraints"), relative(file.path, root)]
        else:
            carried.left_behind.append(f"uv's constraint-dependencies: {shown(file.path)} exists already")
    if carried.origins:
        context.note(f"carried over {', '.join(carried.origins)}")
    context.collector.notes += [f"left behind {reason}" for reason in carried.left_behind]
    return settings


def _add_workflows(context: Context, found: Survey) -> None:
    install_source = own_install_source()
    platforms = context.project.platforms(context.project.headers())
    created = [_create(context, workflow) for workflow in workflows(found, platforms, install_source)]
    if any(created) and not install_source:
        context.note("set GitHub's repository variable WHEELPROOF_SOURCE to where CI can install wheelproof from")


def _create(context: Context, file: StarterFile) -> bool:
    was_created = file.create()
    if was_created:
        context.step(StepKind.INIT, shown(file.path)).reason = "created"
    else:
        context.step(StepKind.INIT, shown(file.path)).skip("it exists already")
    return was_created
