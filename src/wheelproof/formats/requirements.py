"""pip's requirements file format, for inputs and locks alike. Faulty lines become findings, and reading goes on."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelproof.formats.entries import Entry, Include, Location, RefusedLine, RequirementsFile
from wheelproof.formats.includes import label, locate_include, locate_links
from wheelproof.formats.lines import Line, decode, expand, logical_lines
from wheelproof.formats.options import Argument, LineOptions, parse_arguments, parse_options, split_line
from wheelproof.formats.requirement_text import (
    editable_origin,
    hashes_in_url,
    read_requirement,
    source_tree_terms,
    stated_name,
)
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import UsageError
from wheelproof.model.locks import Option
from wheelproof.model.origins import Origin, is_hashable
from wheelproof.model.pins import Requirement
from wheelproof.model.trees import SourceTrees
from wheelproof.model.via import Via
from wheelproof.system.files import read_bytes

_VIA = re.compile(r"\s*via(?P<names>\s.*|)")
_LEADING_NAME = re.compile(r"([A-Za-z0-9][\w.-]*)\s*[\[=<>~!@]")


@dataclass(frozen=True)
class Reader:
    """Reads requirements files, and follows their includes."""

    base: Path  # where pip would run: paths of archives are relative to it
    fetch: Callable[[str], bytes] | None = None
    defer: Callable[[Path], bool] | None = None  # picks includes to leave unread
    lenient: bool = False
    load: Callable[[Path], bytes] = read_bytes  # gives the content of a local include
    trees: SourceTrees | None = None  # reads the folders and repositories that lines name

    def read(self, path: Path, data: bytes | None = None, *, constraint: bool = False) -> RequirementsFile:
        """Read one file. `data` stands in for its content."""
        if data is None:
            data = read_bytes(path)
        reading = _Reading(self)
        first = _File(Path(os.path.abspath(path)), is_constraint=constraint)
        reading.read(first, data)
        return reading.result


@dataclass(frozen=True)
class _File:
    location: Location
    is_constraint: bool
    parents: tuple[Location, ...] = ()


class _Reading:
    """The state of one call to `Reader.read`."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.result = RequirementsFile()
        self.seen: set[tuple[Location, bool]] = set()

    def read(self, file: _File, data: bytes) -> None:
        name = label(file.location)
        text, undecodable = decode(data, name, lenient=self.reader.lenient)
        problems = self.result.problems
        problems += undecodable
        reported = {problem.line for problem in undecodable}
        if not file.parents:
            self.result.text = text
        for line in logical_lines(text, name, problems):
            try:
                self._read_line(line, file)
            except RefusedLine as refusal:
                if line.place.line not in reported:
                    problems.append(Rule.LOCK_INVALID.at(line.place, refusal.message, refusal.hint))
                self._keep_name(line, file)

    def _keep_name(self, line: Line, file: _File) -> None:
        """Keep a refused line's package from being reported as missing too."""
        name = _LEADING_NAME.match(line.text)
        if name and not file.is_constraint:
            requirement = Requirement(canonicalize_name(name[1]), place=line.place)
            self.result.entries.append(Entry(requirement, file.location, is_faulty=True))

    def _read_line(self, line: Line, file: _File) -> None:
        parts = split_line(expand(line.text))
        options = parse_options(parts.options)
        values = dict(options.general)
        if "--editable" in values:
            self._add_editable(values["--editable"], line, file)
        elif parts.requirement:
            self._add_requirement(parts.requirement, options, line, file)
        elif options.hashes:
            self._refuse_stray_hashes(options.hashes)
        elif "--requirement" in values or "--constraint" in values:
            self._include(options.general, file)
        else:
            self._add_options(options.general, line, file)

    def _add_editable(self, value: str, line: Line, file: _File) -> None:
        written = line.text
        with contextlib.suppress(RefusedLine):  # the options may parse only once variables are expanded
            arguments = parse_arguments(split_line(line.text).options)
            written = dict(arguments).get("--editable", written)
        self._add_source_tree(editable_origin(value, written, self.reader.base), value, line, file)

    def _add_source_tree(self, origin: Origin, text: str, line: Line, file: _File) -> None:
        terms = source_tree_terms(text)
        entry = Entry(
            replace(terms, name=stated_name(line.text), origin=origin, place=line.place),
            file.location,
            is_constraint=file.is_constraint,
            via=_via(line),
            is_faulty=True,
            text=line.text,
            comments=tuple(line.comments),
        )
        self.result.entries.append(entry)

    def _add_requirement(self, text: str, options: LineOptions, line: Line, file: _File) -> None:
        if options.general:
            message = f"pip ignores {options.general[0].name} on a requirement's line"
            raise RefusedLine(message, "give it a line of its own")
        written = split_line(line.text).requirement
        requirement = read_requirement(text, written, self.reader.base)
        if not is_hashable(requirement.origin):
            self._add_source_tree(requirement.origin, text, line, file)
            return
        hashes = options.hashes
        if requirement.archive and not hashes:
            hashes = hashes_in_url(requirement.archive.url)
        entry = Entry(
            replace(requirement, place=line.place),
            file.location,
            hashes,
            is_constraint=file.is_constraint,
            via=_via(line),
        )
        self.result.entries.append(entry)

    def _add_options(self, arguments: list[Argument], line: Line, file: _File) -> None:
        spellings = arguments
        if line.text.startswith("-"):
            unexpanded = parse_arguments(line.text)
            if len(unexpanded) == len(arguments):
                spellings = unexpanded
        for argument, written in zip(arguments, spellings, strict=True):
            value = argument.value
            if argument.name == "--find-links":
                value = locate_links(value, file.location, self.reader.base)
            self.result.options.append(Option(argument.name, value, written.value, line.place, _via(line)))

    def _refuse_stray_hashes(self, hashes: frozenset[str]) -> None:
        """Report hashes on a line of their own. The entry above gets them, so that this is the only finding."""
        entries = self.result.entries
        owner = ""
        for position in reversed(range(len(entries))):
            entry = entries[position]
            if not entry.counts_as_present:
                continue
            if entry.is_faulty:
                return
            entries[position] = replace(entry, hashes=entry.hashes | hashes)
            owner = f" from {entry.requirement.name}"
            break
        raise RefusedLine(
            f"these hashes are cut off{owner} by a comment, a blank line or a missing backslash, so pip drops them",
            "end each line of the entry but the last with a backslash, and put nothing between them",
        )

    def _include(self, arguments: list[Argument], parent: _File) -> None:
        if len(arguments) > 1:
            raise RefusedLine("pip follows one -r or -c on a line, and ignores the rest", "give each its own line")
        [argument] = arguments
        is_constraint = argument.name == "--constraint"
        chain = (*parent.parents, parent.location)
        location = locate_include(argument.value, chain)
        if (location, is_constraint) in self.seen:
            return
        self.seen.add((location, is_constraint))
        if isinstance(location, Path) and self.reader.defer and self.reader.defer(location):
            self.result.deferred.append(Include(location, is_constraint))
            return
        try:
            data = self._load(location)
        except UsageError as error:
            raise RefusedLine(str(error), "correct the include; it is relative to the file that has it") from None
        self.read(_File(location, is_constraint, chain), data)

    def _load(self, location: Location) -> bytes:
        if isinstance(location, Path):
            return self.reader.load(location)
        if self.reader.fetch:
            return self.reader.fetch(location)
        raise UsageError(f"{label(location)} is a remote file, which this command does not fetch")


def _via(line: Line) -> tuple[Via, ...]:
    """The names in pip-compile's `# via` comments, in either of its styles."""
    names: list[str] = []
    is_listing = False
    for comment in line.comments:
        if via := _VIA.fullmatch(comment):
            names += via["names"].split(", ")
            is_listing = True
        elif is_listing and comment.startswith("   "):
            names.append(comment)
        else:
            is_listing = False
    return tuple(Via.parse(name.strip()) for name in names if name.strip())
