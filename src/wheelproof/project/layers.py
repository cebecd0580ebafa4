"""The option lines that a lock takes over from the locks that it builds on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wheelproof.model.locks import CARRIED, Lock, Option
from wheelproof.model.pythons import Python
from wheelproof.model.sources import VIA_SOURCES
from wheelproof.model.via import Via
from wheelproof.project.inputs import LockInputs
from wheelproof.project.lock_inputs import readable_inputs
from wheelproof.project.planning import read_layers
from wheelproof.project.project import Project


def input_options(
    project: Project, inputs: LockInputs, python: Python, staged: Mapping[Path, Lock] | None = None
) -> list[Option]:
    """The option lines of the inputs, after those of their layers. pip obeys both under -r and under -c."""
    inherited = []
    for path, lock in read_layers(project, inputs, python, staged).values():
        for option in lock.options:
            if option.name in CARRIED and VIA_SOURCES not in option.via:
                inherited.append(replace(option, via=(Via.file(path),)))
    return [*_with_logins(project, inherited), *inputs.options]


def _with_logins(project: Project, options: list[Option]) -> list[Option]:
    """Put back each login that an input spells out, and that its lock therefore left out."""
    if not any("://" in option.value for option in options):
        return options
    values = {}
    for inputs in readable_inputs(project):
        for option in inputs.options:
            values[option.identity] = option.value
    return [_with_value(option, values) for option in options]


def _with_value(option: Option, values: Mapping[tuple[str, str], str]) -> Option:
    if "${" in option.written:
        return option
    return replace(option, value=values.get(option.identity, option.value))
