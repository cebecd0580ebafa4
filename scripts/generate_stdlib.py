"""Write the table of the standard library, from real interpreters and from typeshed.

Give it every Python from 3.8 to the newest, for as many platforms as possible. Several builds of one Python are better
than one, since what they disagree on is marked unsure. A path that ends in .exe is run with Wine: see _wine.sh.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import generate_stdlib_typeshed as typeshed
from generate_stdlib_evidence import CELLS, MINORS, Evidence, Marks, agreed, is_configured, is_optional, keyword_marks
from generate_stdlib_probe import ANY_KEYWORD, NO_SIGNATURE
from generate_stdlib_typeshed import Cell

from wheelproof.analysis.stdlib import HAS, LACKS, PLATFORMS, SUBSCRIPT, UNSURE

PROBE = Path(__file__).with_name("generate_stdlib_probe.py")
TABLE = Path(__file__).parents[1] / "src/wheelproof/analysis/stdlib.txt"
PROBE_SECONDS = 600
WIDTH = 120
NOT_PROBED = ("_wmi", "antigravity", "idlelib", "this", "turtledemo")
# For the other modules the table also lists the names that are always there, which settles a guard that tests one.
DIFFERENCES_ONLY = re.compile(
    r"(^|\.)_|^(distutils|encodings|lib2to3|tkinter|turtle|xml|sre_|posix$|nt$)|\.(?!abc$|path$)"
)
PRIVATE_MODULE = re.compile(r"(^|\.)_(?!thread$)")
NOT_KEYWORDS = {ANY_KEYWORD, NO_SIGNATURE, "self", "cls", "_cls"}
HEAD = """\
# The standard library on each target. scripts/generate_stdlib.py writes this file.
#
# Marks come in three groups, for Linux, macOS and Windows. Each has one for each Python, 3.{oldest} to 3.{newest}:
# `+` has it, `-` lacks it, `?` is not certain. `[module]` starts a module, and each line below gives marks and the
# entries that they hold for: `name`, `Class.attribute`, `Class[]` for taking a subscript, or `function(keyword)`,
# `Class(keyword)` and `Class.method(keyword)` for taking a keyword argument. A keyword is `?` where the callable is
# absent, and so is an attribute where its owner is not a class.
#
# From typeshed and these interpreters:
"""

Build = dict[str, Any]  # the probe's answer
Builds = dict[Cell, list[Build]]


def probe(python: Path, question: dict[str, Any], cache: Path) -> Build:
    asked = json.dumps(question, sort_keys=True)
    key = hashlib.sha256(f"{python} {python.stat().st_mtime} {asked}".encode() + PROBE.read_bytes()).hexdigest()
    answer = cache / f"{key}.json"
    if not answer.exists():
        print(f"asking {python}", file=sys.stderr)
        (cache / "question.json").write_text(asked, encoding="utf-8")
        command = [str(python), "-I", "-S", str(PROBE), "question.json", answer.name]
        if python.suffix == ".exe" and os.name != "nt":
            command.insert(0, "wine")
        environment = {**os.environ, "WINEPATH": str(python.parent / "Library/bin")}
        # Under Wine, Python cannot start with a file as its standard input or output.
        done = subprocess.run(
            command, cwd=cache, env=environment, input="", capture_output=True, text=True, timeout=PROBE_SECONDS
        )
        if done.returncode:
            sys.exit(f"{python} could not describe its library:\n{done.stderr}")
    return json.loads(answer.read_text(encoding="utf-8"))


def gather(pythons: list[Path], cache: Path) -> Builds:
    """Ask each interpreter twice: the second time, for the names that others showed and `__getattr__` may hide."""
    question = {"modules": {module: [] for module in typeshed.stub_files()}, "explore": True}
    first = [probe(python, question, cache) for python in pythons]
    builds: Builds = defaultdict(list)
    for python, build in zip(pythons, first, strict=True):
        dynamic = [module for module, found in build["modules"].items() if found["is_dynamic"]]
        hidden = {module: sorted(candidates(module, first)) for module in dynamic}
        build["modules"].update(probe(python, {"modules": hidden, "explore": False}, cache)["modules"])
        minor = int(build["version"].split(".")[1])
        builds[Cell(build["platform"], minor)].append(build)
    try_keywords(dict(zip(pythons, first, strict=True)), cache)
    return dict(builds)


def try_keywords(builds: dict[Path, Build], cache: Path) -> None:
    """Have each interpreter try, on what has no signature there, the keywords that others or typeshed show."""
    modules = {module: known_keywords(module, list(builds.values())) for module in typeshed.stub_files()}
    for python, build in builds.items():
        calls: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for module, description in build["modules"].items():
            for function, keywords in modules.get(module, {}).items():
                if NO_SIGNATURE in description["signatures"].get(function, ()):
                    calls[module][function] = keywords
        question = {"modules": dict.fromkeys(calls, ()), "explore": False, "calls": calls}
        build["tried"] = probe(python, question, cache)["tried"]


def known_keywords(module: str, builds: list[Build]) -> dict[str, list[str]]:
    """The keywords that each public callable of the module may take, on some target."""
    if PRIVATE_MODULE.search(module):
        return {}
    public = set().union(*(typeshed.declared(module, cell) for cell in CELLS))
    shown = [build["modules"][module]["signatures"] for build in builds if module in build["modules"]]
    found: dict[str, set[str]] = defaultdict(set)
    for signatures in (*shown, *(typeshed.keywords(module, cell) for cell in CELLS)):
        for function, keywords in signatures.items():
            if owner_of(function) in public:
                found[function].update(keywords)
    return {function: sorted(keywords - NOT_KEYWORDS) for function, keywords in sorted(found.items())}


def takes(module: str, function: str, keyword: str, build: Build) -> bool | None:
    keywords = build["modules"].get(module, {}).get("signatures", {}).get(function, [ANY_KEYWORD])
    if keyword in keywords:
        return True
    if NO_SIGNATURE in keywords:
        return build["tried"][module][f"{function}({keyword})"]
    return None if ANY_KEYWORD in keywords else False


def candidates(module: str, builds: list[Build]) -> set[str]:
    """The names that the module may have. `collections` once passed on those of `collections.abc`."""
    names = {entry for cell in CELLS for entry in typeshed.declared(module, cell) if "." not in entry}
    for build in builds:
        for source in (module, f"{module}.abc"):
            names.update(build["modules"].get(source, {}).get("names", ()))
    return names


def imports(module: str, build: Build, cell: Cell) -> bool | None:
    if module in build["modules"]:
        return True
    if not typeshed.is_in_version(module, cell.minor):
        return False
    parent, _, _ = module.rpartition(".")
    if parent and parent not in build["modules"]:
        return imports(parent, build, cell)
    if is_optional(build["failed"].get(module, module), cell.platform):
        return None
    return False


def module_marks(module: str, builds: Builds) -> Marks:
    seen = {cell: agreed(imports(module, build, cell) for build in found) for cell, found in builds.items()}
    declared = frozenset(cell for cell in CELLS if typeshed.declared(module, cell))
    marks = Evidence(seen, declared, is_module=True).marks()
    for cell in CELLS:
        if cell not in seen and not typeshed.is_in_version(module, cell.minor):
            marks[cell] = LACKS
    return marks


def shown_by(description: dict[str, Any]) -> set[str]:
    """The entries that one build has in a module."""
    entries = set(description["names"])
    entries.update(name + SUBSCRIPT for name in description["subscriptable"])
    for name, attributes in description["classes"].items():
        entries.update(f"{name}.{attribute}" for attribute in attributes)
    return entries


def owner_of(entry: str) -> str:
    """The name in the module that an entry is about."""
    return entry.removesuffix(SUBSCRIPT).partition(".")[0]


class Module:
    """The evidence on one module's entries."""

    def __init__(self, name: str, builds: Builds) -> None:
        self.name = name
        self.builds = builds
        self.marks = module_marks(name, builds)
        self.declared = {cell: typeshed.declared(name, cell) for cell in CELLS}
        self.ever_declared = set().union(*self.declared.values())
        self.shown: dict[Cell, list[set[str]]] = defaultdict(list)
        self.classes: set[str] = set()
        self.not_classes: dict[Cell, set[str]] = defaultdict(set)
        self.callables: dict[Cell, set[str]] = defaultdict(set)
        self.incidental: set[str] = set()
        for cell, found in builds.items():
            for description in filter(None, (build["modules"].get(name) for build in found)):
                self.shown[cell].append(shown_by(description))
                self.classes.update(description["classes"])
                self.not_classes[cell].update(description["names"] - description["classes"].keys())
                self.callables[cell].update(description["signatures"])
                self.incidental.update(description["modules"], set(description["borrowed"]) - self.ever_declared)
        self.ever_shown = set().union(*(entries for found in self.shown.values() for entries in found))

    def entries(self, inherited: set[str]) -> Iterator[tuple[str, Marks]]:
        """The entries that are worth listing. `inherited` has the attributes that come from a built-in base."""
        if not self.ever_declared:
            return
        for entry in sorted(self.ever_shown | self.ever_declared):
            if entry == owner_of(entry):
                marks = self._name_marks(entry)
            elif self.name == "builtins" or entry.partition(".")[2] not in inherited:
                marks = self._class_marks(entry)
            else:
                continue
            if marks:
                yield entry, marks

    def keywords(self) -> Iterator[tuple[str, Marks]]:
        """The keywords that one target refuses and another takes."""
        builds = [build for found in self.builds.values() for build in found]
        for function, keywords in known_keywords(self.name, builds).items():
            for keyword in keywords:
                if marks := self._keyword_marks(function, keyword):
                    yield f"{function}({keyword})", marks

    def _keyword_marks(self, function: str, keyword: str) -> Marks | None:
        answers = {
            cell: {takes(self.name, function, keyword, build) for build in self.builds[cell]}
            for cell, callables in self.callables.items()
            if function in callables
        }
        if {False} not in answers.values():
            return None
        declared = frozenset(cell for cell in CELLS if keyword in typeshed.keywords(self.name, cell).get(function, ()))
        seen = {cell: HAS if found == {None} and cell in declared else agreed(found) for cell, found in answers.items()}
        marks = keyword_marks(seen, declared, is_configured=is_configured(self.name))
        absent = {cell for cell in self.builds if cell not in seen}
        for entry in {function, owner_of(function)}:
            absent.update(cell for cell, mark in self._marks(entry, self.shown).items() if mark == LACKS)
        marks.update(dict.fromkeys(absent, UNSURE))
        is_taken = HAS in seen.values() or any(True in found for found in answers.values())
        return marks if is_taken and LACKS in marks.values() else None

    def _name_marks(self, name: str) -> Marks | None:
        is_public = name in self.ever_declared and not name.startswith("_")
        is_incidental = name in self.incidental or (name.startswith("__") and name not in self.ever_declared)
        is_internal = name not in self.ever_declared and DIFFERENCES_ONLY.search(self.name)
        if is_incidental or is_internal or not (is_public or name in self.ever_shown):
            return None
        marks = self._marks(name, self.shown)
        if self._differs(marks) or (is_public and name in self.ever_shown and not DIFFERENCES_ONLY.search(self.name)):
            return marks
        return None

    def _class_marks(self, entry: str) -> Marks | None:
        owner = owner_of(entry)
        if owner.startswith("_") or owner not in self.classes or owner not in self.ever_declared:
            return None
        if entry not in self.ever_shown:
            return None
        with_class = {cell: found for cell, found in self.shown.items() if all(owner in entries for entries in found)}
        if all(entry in entries for found in with_class.values() for entries in found):
            return None
        marks = self._marks(entry, with_class)
        owner_marks = self._marks(owner, self.shown)
        where_defined = {cell: mark for cell, mark in marks.items() if owner_marks[cell] != LACKS}
        if not self._differs(where_defined):
            return None
        if not entry.endswith(SUBSCRIPT):
            where_defined.update({cell: UNSURE for cell in where_defined if self._is_not_a_class(owner, cell)})
        return dict.fromkeys(CELLS, LACKS) | where_defined

    def _is_not_a_class(self, name: str, cell: Cell) -> bool:
        """Whether it is something else there, or where no interpreter was seen, on another platform."""
        witnesses = [cell] if cell in self.shown else [other for other in self.shown if other.minor == cell.minor]
        return any(name in self.not_classes[other] for other in witnesses)

    def _marks(self, entry: str, shown: dict[Cell, list[set[str]]]) -> Marks:
        evidence = Evidence(
            seen={cell: agreed(entry in entries for entries in found) for cell, found in shown.items()},
            declared=frozenset(cell for cell in CELLS if entry in self.declared[cell]),
            is_configured=is_configured(self.name) and not entry.endswith(SUBSCRIPT),
        )
        marks = evidence.marks()
        marks.update({cell: LACKS for cell, mark in self.marks.items() if mark == LACKS})
        return marks

    def _differs(self, marks: Marks) -> bool:
        """Whether a target that has the module lacks the entry, which another has or may have."""
        where_imported = {mark for cell, mark in marks.items() if self.marks[cell] != LACKS}
        return LACKS in where_imported and len(where_imported) > 1


def spelled(marks: Marks) -> str:
    return " ".join("".join(marks[Cell(platform, minor)] for minor in MINORS) for platform in PLATFORMS)


def section(module: Module, inherited: set[str]) -> Iterator[str]:
    yield f"[{module.name}] {spelled(module.marks)}"
    by_marks = defaultdict(list)
    for entry, marks in (*module.entries(inherited), *module.keywords()):
        by_marks[spelled(marks)].append(entry)
    for marks_text, entries in sorted(by_marks.items()):
        indent = f"{marks_text} "
        yield from textwrap.wrap(
            " ".join(entries), WIDTH, initial_indent=indent, subsequent_indent=indent, break_long_words=False
        )


def table_lines(builds: Builds) -> Iterator[str]:
    yield from HEAD.format(oldest=MINORS[0], newest=MINORS[-1]).splitlines()
    for platform in PLATFORMS:
        cells = sorted(cell for cell in builds if cell.platform == platform)
        versions = [build["version"] for cell in cells for build in builds[cell]]
        yield f"#   {platform}: {' '.join(versions) or 'none'}"
    names = {name for found in builds.values() for build in found for name in build["modules"]}
    names.update(name for name in typeshed.stub_files() if is_optional(name, "linux"))
    built_in = Module("builtins", builds).entries(set())
    inherited = {entry.partition(".")[2] for entry, _ in built_in if "." in entry}
    inherited.add("mro")
    for name in sorted(names):
        yield from section(Module(name, builds), inherited)
    for name in NOT_PROBED:
        yield f"[{name}] {spelled(dict.fromkeys(CELLS, UNSURE))}"
    yield f"[__main__] {spelled(dict.fromkeys(CELLS, HAS))}"
    only_on_macos = {cell: HAS if cell.platform == "darwin" else LACKS for cell in CELLS}
    yield f"[_scproxy] {spelled(only_on_macos)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", type=Path, metavar="PYTHON")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the interpreters' answers for the next run")
    arguments = parser.parse_args()
    for python in arguments.pythons:
        if not python.is_file():
            parser.error(f"there is no interpreter at {python}")
    with tempfile.TemporaryDirectory() as temporary:
        cache = arguments.cache or Path(temporary)
        cache.mkdir(parents=True, exist_ok=True)
        builds = gather([python.absolute() for python in arguments.pythons], cache)
    missing = [f"3.{minor}" for minor in MINORS if Cell("linux", minor) not in builds]
    if missing:
        parser.error(f"no Linux interpreter was given for Python {', '.join(missing)}")
    TABLE.write_text("\n".join(table_lines(builds)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
