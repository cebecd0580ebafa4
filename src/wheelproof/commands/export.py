"""`export`: a lock's pins as a pylock.toml."""

import re
from pathlib import Path

from wheelproof.formats.locks import read_lock
from wheelproof.locks.export import as_pylock, require_pylock_name
from wheelproof.locks.other_tools import in_tool_terms
from wheelproof.model.findings import Defect
from wheelproof.model.report import Report, StepKind
from wheelproof.model.text import counted
from wheelproof.pipeline.session import opened
from wheelproof.project.settings import Settings
from wheelproof.system.files import require_replaceable, shown, write_text

_EXPORTED = re.compile(rb'(?m)^created-by = "wheelproof"')


def export(settings: Settings, path: Path, output: Path) -> Report:
    """Write the lock at `path` to `output`, in the format of PEP 751."""
    require_pylock_name(output)
    require_replaceable(output, "a pylock.toml that `export` wrote", _EXPORTED.search)
    with opened("export", settings) as context:
        lock = read_lock(path, context.project.reader)
        with context.step(StepKind.EXPORT, lock.path) as step:
            try:
                exported = as_pylock(context.indexes, lock, output.parent)
            except Defect as defect:
                raise Defect(*in_tool_terms(defect.findings, lock)) from None
            context.collector.notes += exported.notes
            write_text(output, exported.text)
            packages = counted(exported.package_count, "package")
            step.reason = f"wrote {packages} to {shown(output)}"
    return context.collector.report()
