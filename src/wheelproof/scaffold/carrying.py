"""The settings of other tools that bear on locking: those that become ours, and those that are left behind."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from wheelproof.formats.toml import table_at
from wheelproof.model.errors import UsageError
from wheelproof.project.config_files import Document, pyproject_of, toml_of
from wheelproof.project.settings import PARSERS
from wheelproof.project.workspace import find_workspace
from wheelproof.system.files import relative
from wheelproof.system.secrets import redact

# Each of their keys, and ours that means the same.
_UV_KEYS = {
    "override-dependencies": "overrides",
    "exclude-dependencies": "exclude",
    "no-emit-package": "exclude",
    "index-url": "index-url",
    "extra-index-url": "extra-index-url",
    "find-links": "find-links",
    "no-index": "no-index",
    "only-binary": "only-binary",
    "no-build-package": "only-binary",
    "no-binary-package": "no-binary",
}
_PIP_TOOLS_KEYS = {
    "unsafe-package": "exclude",
    "index-url": "index-url",
    "extra-index-url": "extra-index-url",
    "find-links": "find-links",
    "no-index": "no-index",
    "pre": "pre",
    "strip-extras": "strip-extras",
    "constraint": "constraints",
    "uploaded-prior-to": "exclude-newer",
    "all-build-deps": "lock-build",
}
# These choose no versions: they describe the project, shape the output, or ask for what is always so here.
_HARMLESS = frozenset(
    "sources "
    "package managed workspace default-groups dependency-groups dev-dependencies build-backend required-version "
    "cache-dir cache-keys compile-bytecode link-mode preview python-preference python-downloads publish-url "
    "trusted-publishing check-url generate-hashes allow-unsafe resolver quiet verbose annotate annotation-style "
    "header no-header emit-index-url no-emit-index-url emit-trusted-host reuse-hashes newline color".split()
)
_PART = r"(\d+)\s*(w(?:eeks?|ks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
_IN_WORDS = re.compile(rf"(?:{_PART}[\s,]*)+(?:ago)?")  # 1 week, 2 days ago
_ISO_DURATION = re.compile(r"p(?:\d+[wd])*(?:t(?:\d+[hms])+)?")  # p1w2d
_SECONDS_IN = {"w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}


@dataclass
class Carried:
    settings: dict[str, Any] = field(default_factory=dict)  # for [tool.wheelproof]
    origins: list[str] = field(default_factory=list)  # each key that became one of them
    left_behind: list[str] = field(default_factory=list)  # each key that did not, with why
    constraints: list[str] = field(default_factory=list)  # requirements, which need a file of their own


def carried_settings(root: Path) -> Carried:
    """Read the other tools' settings. Where both set one value, uv's is taken."""
    carried = Carried()
    _carry_from_workspace(carried, root)
    for label, table in _uv_tables(root):
        _ToolTable(carried, root, label).carry_uv(table)
    for label, table in _pip_tools_tables(root):
        _ToolTable(carried, root, label).carry_pip_tools(table)
    _ToolTable(carried, root, "[tool.poetry]").carry_poetry(_sources(root, "poetry"))
    _ToolTable(carried, root, "[tool.pdm]").carry_pdm(_sources(root, "pdm"))
    return carried


def _carry_from_workspace(carried: Carried, member: Path) -> None:
    """uv resolves a member with the settings of its workspace's root."""
    workspace = find_workspace(member)
    if not workspace or workspace.root == member:
        return
    for label, table in _uv_tables(workspace.root):
        _ToolTable(carried, workspace.root, f"the workspace's {label}").carry_uv(table)
    if links := carried.settings.get("find-links"):
        if isinstance(links, str):
            links = [links]
        carried.settings["find-links"] = [_link_from(member, link, workspace.root) for link in links]


def _link_from(folder: Path, link: str, base: Path) -> str:
    """A `find-links` entry that was written in `base`, as `folder` must spell it."""
    if "://" in link or Path(link).is_absolute():
        return link
    return relative(base / link, folder)


def _sources(root: Path, tool: str) -> list[Document]:
    """The indexes in Poetry's or PDM's table."""
    sources = table_at(pyproject_of(root), "tool", tool).get("source")
    if not isinstance(sources, list):
        return []
    return [source for source in sources if isinstance(source, dict)]


def _uv_tables(root: Path) -> Iterator[tuple[str, Document]]:
    """uv.toml wins over pyproject.toml, and a `pip` table adds to the one that holds it."""
    own_file = toml_of(root / "uv.toml")
    in_project = table_at(pyproject_of(root), "tool", "uv")
    yield "uv.toml", own_file
    yield "uv.toml [pip]", table_at(own_file, "pip")
    yield "[tool.uv]", {key: value for key, value in in_project.items() if key not in own_file}
    yield "[tool.uv.pip]", table_at(in_project, "pip")


def _pip_tools_tables(root: Path) -> Iterator[tuple[str, Document]]:
    """pip-tools reads the first file that has its table, and there the `compile` table wins."""
    for name, label in ((".pip-tools.toml", ".pip-tools.toml"), ("pyproject.toml", "[tool.pip-tools]")):
        if table := table_at(toml_of(root / name), "tool", "pip-tools"):
            yield label, table | table_at(table, "compile")
            return


@dataclass(frozen=True)
class _ToolTable:
    """One table of another tool, whose keys are added to `carried`."""

    carried: Carried
    root: Path
    label: str

    def carry_uv(self, table: Mapping[str, Any]) -> None:
        for key, value in table.items():
            if key in _UV_KEYS:
                self._set(key, _UV_KEYS[key], value)
            elif key != "pip" and key not in _HARMLESS:
                self._translate_uv(key, value)

    def _translate_uv(self, key: str, value: Any) -> None:
        match key, value:
            case "exclude-newer", _:
                self._set(key, "exclude-newer", uv_cutoff(value))
            case "index", list():
                for index in value:
                    self._index(index)
            case "constraint-dependencies", list():
                self.carried.constraints += map(str, value)
                self.carried.origins.append(f"{self.label} {key}")
            case _:
                self._translate_uv_switch(key, value)

    def _translate_uv_switch(self, key: str, value: Any) -> None:
        match key, value:
            case "prerelease", "allow":
                self._set(key, "pre", value=True)
            case "no-strip-extras", bool():
                self._set(key, "strip-extras", not value)
            case "no-build", True:
                self._set(key, "only-binary", [":all:"])
            case "no-binary", True:
                self._set(key, "no-binary", [":all:"])
            case "no-binary", list():
                self._set(key, "no-binary", value)
            case _:
                self._leave(key)

    def _index(self, index: Any) -> None:
        match index:
            case {"explicit": True}:
                pass  # it is read where it is, for the packages whose source it is
            case {"url": url, "format": "flat"}:
                self._set("index", "find-links", [url])
            case {"url": url, "default": True}:
                self._set("index", "index-url", url)
            case {"url": url}:
                self._set("index", "extra-index-url", [url])
            case _:
                self._leave("index")

    def carry_poetry(self, sources: list[Document]) -> None:
        """A primary source replaces the default index, unless that is listed too, as the source with no URL."""
        has_main_index = any("url" not in source for source in sources)
        for source in sources:
            key = f"source {source.get('name', '')}".rstrip()
            priority = source.get("priority", "primary")
            if "url" not in source or priority == "explicit":
                continue
            if has_main_index or source.get("secondary") or priority not in ("primary", "default"):
                self._set(key, "extra-index-url", [source["url"]])
            else:
                self._set(key, "index-url", source["url"])
                has_main_index = True

    def carry_pdm(self, sources: list[Document]) -> None:
        for source in sources:
            key = f"source {source.get('name', '')}".rstrip()
            match source:
                case {"include_packages": [_, *_]} | {"exclude_packages": [_, *_]}:
                    pass  # it is read where it is, with its patterns
                case {"url": url, "type": "find_links"}:
                    self._set(key, "find-links", [url])
                case {"url": url, "name": "pypi"}:
                    self._set(key, "index-url", url)
                case {"url": url}:
                    self._set(key, "extra-index-url", [url])
                case _:
                    self._leave(key, "it has no URL")

    def carry_pip_tools(self, table: Mapping[str, Any]) -> None:
        for written, value in table.items():
            key = written.replace("_", "-").removeprefix("--")
            if key in _PIP_TOOLS_KEYS:
                self._set(key, _PIP_TOOLS_KEYS[key], value)
            elif key == "no-strip-extras":
                self._set(key, "strip-extras", not value)
            elif key not in _HARMLESS and key not in ("compile", "sync"):
                self._leave(key)

    def _set(self, key: str, setting: str, value: Any) -> None:
        settings = self.carried.settings
        try:
            PARSERS[setting](value, self.root)
        except (ValueError, UsageError) as error:
            self._leave(key, str(error))
            return
        if redact(str(value)) != str(value):
            self._leave(key, "it has a login or token; give it in pip's settings or a variable")
            return
        known = settings.setdefault(setting, value)
        if isinstance(known, list) and isinstance(value, list):
            settings[setting] = list(dict.fromkeys([*known, *value]))
        elif known != value:
            self._leave(key, f"{setting} is already taken from another table")
            return
        if (origin := f"{self.label} {key}") not in self.carried.origins:
            self.carried.origins.append(origin)

    def _leave(self, key: str, why: str = "wheelproof has no such setting") -> None:
        self.carried.left_behind.append(f"{self.label} {key}: {why}")


def uv_cutoff(value: object) -> str:
    """A span in days or hours, or a moment. Anything else comes back as it is, for the setting's parser to refuse."""
    text = str(value).strip()
    if isinstance(value, date):
        text = value.isoformat()
    return _span(text.lower()) or _day_after(text) or text


def _span(text: str) -> str | None:
    parts = re.findall(_PART, text)
    is_span = _IN_WORDS.fullmatch(text) or _ISO_DURATION.fullmatch(text)
    if not parts or not is_span:
        return None
    seconds = sum(int(count) * _SECONDS_IN[unit[0]] for count, unit in parts)
    hours = math.ceil(seconds / _SECONDS_IN["h"])
    if hours % 24:
        return f"{hours}h"
    return f"{hours // 24}d"


def _day_after(text: str) -> str | None:
    """uv takes the uploads of the day that it is given, and here a date means the start of that day."""
    try:
        day = datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        return None
    return (day + timedelta(days=1)).isoformat()
