"""Parsing a uv.lock quickly. Nine tenths of one are lists of wheels, on which tomllib is slow."""

import re
from typing import Any

_TEXT = r"[ !#-\[\]-~]*"  # of a string with no escapes
_WHEEL = re.compile(
    rf'    \{{ url = "({_TEXT})", hash = "({_TEXT})"(?:, size = (0|[1-9][0-9]{{0,17}}))?'
    rf'(?:, upload[-_]time = "{_TEXT}")? \}},\r?'
)
_WHEEL_LIST = re.compile(r"\nwheels = \[\r?\n((?:    \{.*\n)+)\]")
_STAND_IN = "wheelproof-list-"


def parse_toml(text: str) -> dict[str, Any]:
    """As `tomllib.loads`, but a list of wheels in uv's usual layout is read directly, without its upload times."""
    import tomllib

    lists: dict[str, list[dict[str, object]]] = {}

    def set_aside(found: re.Match[str]) -> str:
        lines = found[1].split("\n")[:-1]
        wheels = [wheel for wheel in map(_WHEEL.fullmatch, lines) if wheel]
        if len(wheels) < len(lines):
            return found[0]
        key = f"{_STAND_IN}{len(lists)}"
        lists[key] = list(map(_wheel, wheels))
        blank_lines = "\n" * len(lines)  # so that an error still has the right line
        return f'\nwheels = [\n{blank_lines}"{key}"]'

    if _STAND_IN in text:
        return tomllib.loads(text)
    document = tomllib.loads(_WHEEL_LIST.sub(set_aside, text))
    match document:
        case {"package": list(packages)}:
            for package in packages:
                _put_back(package, lists)
    return document


def _wheel(line: re.Match[str]) -> dict[str, object]:
    url, digest, size = line.groups()
    wheel: dict[str, object] = {"url": url, "hash": digest}
    if size:
        wheel["size"] = int(size)
    return wheel


def _put_back(package: Any, lists: dict[str, list[dict[str, object]]]) -> None:
    match package:
        case {"wheels": [str(key)]} if key in lists:
            package["wheels"] = lists[key]
