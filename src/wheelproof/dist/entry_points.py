"""A wheel's entry_points.txt."""

import configparser
import re
from typing import NamedTuple

from packaging.utils import canonicalize_name

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect
from wheelproof.model.locks import LocalPackage
from wheelproof.system.secrets import one_line

_VALUE = re.compile(r"([\w.-]+)\s*(?::\s*([\w.]+))?\s*(?:\[([\w\s,.-]*)\])?\s*")


class EntryPoint(NamedTuple):
    group: str
    name: str
    module: str  # empty if the value names no Python object, which some plugin groups allow
    attribute: str
    extras: frozenset[str]

    @property
    def is_script(self) -> bool:
        return self.group in ("console_scripts", "gui_scripts")

    def __str__(self) -> str:
        if self.is_script:
            return f"the script {self.name}"
        return f"the {self.group} entry point {self.name}"


def parse_entry_points(package: LocalPackage, data: bytes) -> list[EntryPoint]:
    """Raises Defect for a file that installers refuse, and ValueError for a script that escapes."""
    parser = configparser.RawConfigParser(delimiters="=", default_section="\0")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        parser.read_string("\n".join(line.strip() for line in data.decode().splitlines()))
    except (configparser.Error, UnicodeDecodeError) as error:
        message = f"the entry_points.txt of {package.name} cannot be parsed: {one_line(str(error), 200)}"
        raise Defect(Rule.METADATA_INVALID.at(package, message)) from None
    found = []
    for group in parser.sections():
        for name, value in parser.items(group):
            point = _entry_point(group, name, value)
            if point.is_script:
                _require_installable(package, point, value)
            found.append(point)
    return found


def _entry_point(group: str, name: str, value: str) -> EntryPoint:
    match = _VALUE.fullmatch(value)
    if not match:
        return EntryPoint(group, name, module="", attribute="", extras=frozenset())
    module, attribute, listed = match.groups("")
    extras = frozenset(map(canonicalize_name, listed.replace(",", " ").split()))
    return EntryPoint(group, name, module, attribute, extras)


def _require_installable(package: LocalPackage, script: EntryPoint, value: str) -> None:
    if ".." in script.name.replace("\\", "/").split("/") or script.name.startswith("/"):
        raise ValueError(f"{script} escapes the install folder")
    if not script.attribute:
        message = f"{script} = {one_line(value, 80)} names no function, so installers refuse the wheel"
        raise Defect(Rule.ENTRY_POINT_BROKEN.at(package, message, "write it as module:function"))
