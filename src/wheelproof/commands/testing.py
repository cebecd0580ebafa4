"""Testing wheels: inspect each, pair them with the interpreters that this machine has, and run the trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.artifacts.modules import Modules
from wheelproof.commands.inspecting import inspect_wheel
from wheelproof.commands.session import Session
from wheelproof.commands.supply import Supply
from wheelproof.commands.trial import Trial
from wheelproof.formats.filenames import project_of
from wheelproof.formats.lockfile import read_lock
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import LocalPackage, Requirement, parse_requirement
from wheelproof.model.targets import Python, Target
from wheelproof.model.text import some
from wheelproof.project.inputs import LockInputs, require_extras
from wheelproof.project.layout import WHEEL, header_of
from wheelproof.project.planning import lock_inputs_for, lock_path
from wheelproof.system.threads import parallel


@dataclass(frozen=True)
class TrialOptions:
    lock: Path | None = None
    lowest: bool = False
    keep: bool = False

    def __post_init__(self) -> None:
        if self.lock and self.lowest:
            raise UsageError("--lowest chooses its own versions, so it cannot go with --lock")


def smoke_test(
    session: Session, wheels: Sequence[LocalPackage], trial_options: TrialOptions, given: Sequence[Path] = ()
) -> None:
    """`given` has every wheel file that was named, the unreadable ones too."""
    settings, collector, layout = session.settings, session.collector, session.layout
    if not wheels:
        return
    require_extras([*(settings.extras or ()), *settings.chosen_extras], wheels)
    headers = [header_of(trial_options.lock)] if trial_options.lock else session.project.headers()
    sources = lock_inputs_for(session.project, layout.spec(WHEEL), layout.specs(), wheels)
    assert sources
    sources.require_hashable()
    session.indexes.remember_logins(sources.requirements)
    sound = list(filter(None, (inspect_wheel(session, wheel) for wheel in wheels)))
    broken = {*(wheel.name for wheel in wheels), *(project_of(path.name) for path in given)}
    broken -= {modules.archive.wheel.name for modules in sound}
    # A wheel that needs a broken sibling must not be tested against that sibling's namesake on the index.
    sound = [m for m in sound if broken.isdisjoint(parse_requirement(text).name for text in m.archive.wheel.requires)]
    if not sound:
        return
    platforms = session.project.platforms(headers)

    def trials_for(python: Python) -> list[Trial]:
        targets = [Target(python, platform) for platform in platforms]
        if foreign := [target for target in targets if not session.host.can_run(target.platform)]:
            collector.record_foreign(foreign)
        native = [target for target in targets if session.host.can_run(target.platform)]
        return list(_trials(session, sound, native, sources, trial_options)) if native else []

    trials = [trial for found in parallel(trials_for, session.project.pythons(headers)) for trial in found]
    parallel(Trial.run, trials, session.jobs)
    untried = [m.archive.path.name for m in sound if not any(trial.modules is m for trial in trials)]
    if not trials and not any(step.name == "install" and step.status == "incomplete" for step in collector.steps):
        reason = f"nothing was installed: no target that this machine can run fits {some(untried)}"
        collector.record("install", "incomplete", reason)
    elif untried:
        collector.record("install", "skipped", f"only inspected, since no target that ran fits: {some(untried)}")


def _trials(
    session: Session, sound: list[Modules], targets: list[Target], sources: LockInputs, trial_options: TrialOptions
) -> Iterator[Trial]:
    settings, record, python = session.settings, session.collector.record, targets[0].python
    if not any(modules.archive.wheel.fits(Target(python, session.host.platform)) for modules in sound):
        record("install", "skipped", f"no wheel fits Python {python} here", targets=targets)
        return
    if not (interpreter := session.engines.interpreter(python)):
        record(
            "install", "incomplete", f"Python {python} was not found on PATH, or through pyenv or uv", targets=targets
        )
        return
    real = Target(interpreter.python, session.host.platform)
    fitting = [modules for modules in sound if modules.archive.wheel.fits(real)]
    if not fitting:
        record(
            "install", "incomplete", f"the Python {interpreter.python} here is too old for the wheel", targets=targets
        )
    path = trial_options.lock or lock_path(session.layout, session.layout.spec(WHEEL), python)
    lock = read_lock(path, session.project.reader) if path.exists() and not trial_options.lowest else None
    wheels = [modules.archive.wheel for modules in fitting]
    # Where the wheels are of several projects, the tests see them all.
    sources = replace(
        sources,
        requirements=[
            *([] if trial_options.lock else sources.requirements),
            *(Requirement(wheel.name) for wheel in wheels),
        ],
    )
    asked = {canonicalize_name(extra) for extra in (*(settings.extras or ()), *settings.chosen_extras)}
    for modules in fitting:
        wheel = modules.archive.wheel
        extras = sorted(wheel.extras if settings.all_extras else wheel.extras & asked)
        supply = Supply(session, real, wheel, wheels, sources, lock, trial_options.lowest)
        yield Trial(
            session, modules, interpreter, targets, supply, extras, wheel.name == _main(wheels), trial_options.keep
        )


def _main(wheels: Sequence[LocalPackage]) -> str:
    """The project that none of the others depends on."""
    needed = {
        parse_requirement(text).name
        for wheel in wheels
        for text in wheel.requires
        if parse_requirement(text).name != wheel.name
    }
    return min(wheels, key=lambda wheel: (wheel.name in needed, len(wheel.name), wheel.name)).name
