"""Checking what an installed wheel does each time that Python starts."""

import os
from collections.abc import Iterator

from wheelproof.artifacts.modules import Modules
from wheelproof.artifacts.startup import CUSTOMIZERS, PthLine, pth_lines
from wheelproof.inspection.payload import editable_lines
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect, Finding
from wheelproof.model.text import some
from wheelproof.system.secrets import one_line
from wheelproof.trials.starting import START, Starter


def customizers(modules: Modules) -> list[str]:
    """The wheel's modules that Python imports by itself, which nothing can excuse."""
    return [name for name in CUSTOMIZERS if name in modules.all]


def check_hooks(starter: Starter) -> list[Finding]:
    """Find the .pth lines that fail. Raises Defect if Python no longer starts, since nothing else can then be tried."""
    archive = starter.modules.archive
    reported = editable_lines(archive)
    lines = [line for line in pth_lines(archive) if line not in reported]
    files = sorted({line.place.file for line in lines}) + customizers(starter.modules)
    if not files:
        return []
    failures = {failure.step: failure for failure in starter.run()}
    if fatal := failures.get(START):
        message = f"Python does not start once {some(files)} is installed: {one_line(fatal.text, 300)}"
        raise Defect(Rule.IMPORT_FAILED.at(archive.wheel, message, "correct or remove the start-up hook"))
    findings: list[Finding] = []
    for line in lines:
        if not line.is_code:
            findings += _absent_folder(starter, line)
        elif line.text in failures:
            findings.append(starter.finding(f"the start-up hook {line.place.file}", line.place, failures[line.text]))
    return findings


def _absent_folder(starter: Starter, line: PthLine) -> Iterator[Finding]:
    """Python drops such a line in silence, and with it whatever was to be imported from there."""
    if os.path.exists(os.path.normpath(starter.environment.site / line.text)):
        return
    yield Rule.MODULE_MISSING.at(
        line.place,
        f"{line.place.file} adds {one_line(line.text, 200)} to sys.path, which is not in the wheel",
        "include the folder in the build, or remove the line",
        package=starter.modules.archive.wheel.name,
    )
