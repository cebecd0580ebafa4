"""What users of the first release rely on. It may grow, and nothing in it may change or go.

stored/surface-1.json holds what `surface()` gave for release 901a2e3, so it is never regenerated.
"""

import dataclasses
import inspect
import json
import typing
from importlib.metadata import distribution
from importlib.resources import files

import click
import pytest
from kit import ROOT, STORED

import wheelproof
from wheelproof.cli.commands import cli
from wheelproof.model.catalogue import RULES

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters(function):
    described = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        entry = {"kind": parameter.kind.name}
        if parameter.kind.name in POSITIONAL:
            entry["position"] = position
        if parameter.default is not parameter.empty:
            entry["default"] = repr(parameter.default)
        described[parameter.name] = entry
    return described


def option_keywords(function):
    [options] = typing.get_args(typing.get_type_hints(function)["options"])
    return sorted(options.__optional_keys__)


def command_line(command):
    flags = {}
    arguments = []
    for parameter in command.params:
        choices = list(getattr(parameter.type, "choices", ()))
        if isinstance(parameter, click.Argument):
            arguments.append({"count": parameter.nargs, "required": parameter.required, "choices": choices})
            continue
        for flag in (*parameter.opts, *parameter.secondary_opts):
            flags[flag] = {"takes_value": not parameter.is_flag, "repeats": parameter.multiple, "choices": choices}
    return {"flags": flags, "arguments": arguments}


def exit_codes():
    reports = [wheelproof.Report("run", error="wrong usage")]
    for status in ("passed", "failed", "incomplete"):
        reports.append(wheelproof.Report("run", steps=(wheelproof.Step("verify", status),)))
    return {report.status: report.exit_code for report in reports}


def surface():
    exported = {name: getattr(wheelproof, name) for name in wheelproof.__all__}
    functions = {name: value for name, value in exported.items() if inspect.isfunction(value)}
    classes = {name: value for name, value in exported.items() if dataclasses.is_dataclass(value)}
    scripts = distribution("wheelproof").entry_points.select(group="console_scripts")
    return {
        "exports": sorted(exported),
        "signatures": {name: parameters(value) for name, value in (functions | classes).items()},
        "fields": {name: [field.name for field in dataclasses.fields(value)] for name, value in classes.items()},
        "options": {name: option_keywords(value) for name, value in functions.items()},
        "commands": {name: command_line(command) for name, command in {"wheelproof": cli, **cli.commands}.items()},
        "exit_codes": exit_codes(),
        "findings": {code: rule.severity for code, rule in RULES.items()},
        "scripts": {script.name: script.value for script in scripts},
    }


@pytest.fixture(scope="module")
def released():
    return json.loads((STORED / "surface-1.json").read_text())


@pytest.fixture(scope="module")
def current():
    return surface()


def test_exported_names_stay(released, current):
    assert set(released["exports"]) <= set(current["exports"])


@pytest.mark.parametrize("part", ["exit_codes", "findings", "scripts"])
def test_codes_and_scripts_keep_their_meaning(released, current, part):
    assert released[part].items() <= current[part].items()


def test_parameters_keep_their_kind_position_and_default(released, current):
    for name, before in released["signatures"].items():
        now = current["signatures"][name]
        for parameter, facts in before.items():
            assert facts.items() <= now[parameter].items(), (name, parameter)  # one that had no default may gain one
        for added in now.keys() - before.keys():
            assert "default" in now[added], f"{name} now requires {added}"


def test_new_fields_come_last(released, current):
    for name, before in released["fields"].items():
        assert current["fields"][name][: len(before)] == before


def test_every_option_keyword_stays(released, current):
    for name, before in released["options"].items():
        assert set(before) <= set(current["options"][name]), name


def test_flags_stay(released, current):
    for name, command in released["commands"].items():
        for flag, before in command["flags"].items():
            now = current["commands"][name]["flags"][flag]
            assert now["takes_value"] == before["takes_value"], (name, flag)
            assert now["repeats"] or not before["repeats"], (name, flag)
            assert accepts_as_much(now["choices"], before["choices"]), (name, flag)


def test_arguments_stay(released, current):
    for name, command in released["commands"].items():
        arguments = current["commands"][name]["arguments"]
        count = len(command["arguments"])
        for before, now in zip(command["arguments"], arguments[:count], strict=True):
            assert now["count"] == before["count"], name
            assert before["required"] or not now["required"], name
            assert accepts_as_much(now["choices"], before["choices"]), name
        assert not any(added["required"] for added in arguments[count:]), name


def accepts_as_much(choices, earlier_choices):
    if not choices:
        return True
    return bool(earlier_choices) and set(earlier_choices) <= set(choices)


def test_prove_keeps_its_signature(current):
    assert {"prove", "Claim"} <= set(current["exports"])
    promised = {
        "dists": {"kind": "POSITIONAL_OR_KEYWORD", "position": 0, "default": "()"},
        "project": {"kind": "KEYWORD_ONLY", "default": "None"},
        "out": {"kind": "KEYWORD_ONLY", "default": "None"},
    }
    assert promised.items() <= current["signatures"]["prove"].items()
    assert {"python", "platforms", "fetch_python", "max_extra_size"} <= set(current["options"]["prove"])


def test_claims_keep_their_fields(current):
    assert "claims" in current["fields"]["Report"]
    assert current["fields"]["Claim"][:6] == ["claim", "subject", "how", "status", "reason", "package"]


def test_prove_keeps_its_flags(current):
    command = current["commands"]["prove"]
    assert command["arguments"] == [{"count": -1, "required": False, "choices": []}]
    assert command["flags"]["--out"]["takes_value"]
    assert not command["flags"]["--fetch-python"]["takes_value"]
    assert command["flags"]["--python"]["repeats"]
    assert command["flags"]["--platform"]["repeats"]


def test_the_entry_point_loads(released):
    [script] = distribution("wheelproof").entry_points.select(name="wheelproof")
    assert script.value == released["scripts"]["wheelproof"] == "wheelproof.cli:main"
    assert callable(script.load())


def test_the_schema_stays_where_it_was():
    schema = json.loads(files("wheelproof").joinpath("report/report.schema.json").read_text())
    assert schema["properties"]["schema"] == {"const": 1}


def test_a_stored_report_still_leaves_its_foreign_target_uncovered(project):
    outcome = project("report", str(STORED / "report-1-foreign.json"))
    outcome.stopped(3, "no report covers the target")
    unfinished = [step for step in outcome.report["steps"] if step["status"] == "incomplete"]
    assert [step["targets"] for step in unfinished] == [["3.11 win_amd64"]]


def test_only_the_unit_tests_import_internals():
    """The others use the command and the API, so they hold whatever shape the source takes."""
    describing = {"test_surface.py", "test_docs.py"}  # these list the surface from its declarations
    paths = [path for path in ROOT.glob("tests/**/test_*.py") if {"unit", *describing}.isdisjoint(path.parts)]
    assert [path.name for path in paths if "\nfrom wheelproof." in path.read_text(encoding="utf-8")] == []
