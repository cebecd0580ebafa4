"""Joining the files of `guest/probe` into the one script that an environment runs.

If the script imported them instead, the wheel would see them: in sys.modules, or as callers that belong to no module.
"""

import re
import threading
from pathlib import Path

PROBE_NAME = "_wheelproof_probe.py"
_FOLDER = Path(__file__).parent / "guest" / "probe"
_PARTS = ("recording", "network", "describing", "performing", "watching", "forking", "main")  # each after those it uses
_FUTURE = "from __future__ import annotations\n"
_IMPORT_OF_PART = re.compile(r"(?m)^from wheelproof\.[\w.]+ import (\([^)]*\)|.*)$")
_FOR_TYPE_CHECKERS = re.compile(r"TYPE_CHECKING = False\nif TYPE_CHECKING:\n(    .*\n|\n)*")  # costs time to compile
_writing = threading.Lock()


def probe_script(folder: Path) -> Path:
    """Return the script in a folder. The first call writes it."""
    script = folder / PROBE_NAME
    with _writing:
        if not script.exists():
            script.write_text(_joined(), encoding="utf-8")
    return script


def _joined() -> str:
    texts = [_FUTURE]
    for part in _PARTS:
        text = (_FOLDER / f"{part}.py").read_text("utf-8")
        text = _FOR_TYPE_CHECKERS.sub("", text.replace(_FUTURE, ""))
        texts.append(_IMPORT_OF_PART.sub("", text))
    return "\n".join(texts)
