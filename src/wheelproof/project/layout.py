"""Which locks a project has, what each is made from, and where its files go."""

import glob
import re
from dataclasses import dataclass, replace
from pathlib import Path

from wheelproof.formats.lines import decode
from wheelproof.formats.lockfile import read_header
from wheelproof.model.errors import UsageError
from wheelproof.model.pins import Header
from wheelproof.model.targets import Python
from wheelproof.system.files import absolute, read_bytes, relative, shown

WHEEL = "wheel"
_PYTHON = "{python}"


@dataclass(frozen=True)
class LockSpec:
    """One lock, in a file for each Python. Paths are absolute, and `{python}` in `output` becomes 3_11."""

    name: str
    inputs: tuple[Path, ...] = ()
    extras: tuple[str, ...] | None = None  # None: those that the lock already has
    groups: tuple[str, ...] = ()
    constraints: tuple[Path, ...] = ()
    constrained_by: tuple[str, ...] = ()
    output: Path | None = None


@dataclass(frozen=True)
class Layout:
    root: Path
    inputs_folder: Path
    folder: Path  # of the locks and the user's tests
    pattern: str
    configured: tuple[LockSpec, ...] = ()

    def specs(self) -> list[LockSpec]:
        """Those in the settings, one for each other `.in` file, the wheel's, and those that a header describes."""
        specs = {spec.name: spec for spec in self.configured}
        claimed = {path for spec in self.configured for path in spec.inputs}
        for path in sorted(self.inputs_folder.glob("*.in")):
            spec = specs.get(path.stem, LockSpec(path.stem))
            if path not in claimed and not spec.inputs and not spec.groups:
                specs[spec.name] = replace(spec, inputs=(path,))
        specs.setdefault(WHEEL, LockSpec(WHEEL))
        for path in self.files():
            if not self.owner(path, list(specs.values())) and (described := self._described(path)):
                specs.setdefault(described.name, described)
        return sorted(specs.values(), key=lambda spec: spec.name)

    def files(self) -> list[Path]:
        """Everything in the locks' folder that is named like a lock."""
        patterns = (self.pattern.replace("{name}", "*").replace(_PYTHON, "3_*"), "*lock*.txt", "pylock*.toml")
        return sorted({path for pattern in patterns for path in self.folder.glob(pattern) if path.is_file()})

    def _described(self, path: Path) -> LockSpec | None:
        """A lock that was made from inputs named on the command line."""
        pattern = re.escape(self.pattern).replace(re.escape("{name}"), "(.+)").replace(re.escape(_PYTHON), r"3_\w+")
        match, header = re.fullmatch(pattern, relative(path, self.folder)), header_of(path)
        inputs = tuple(absolute(source, self.root) for source in header.sources)
        if not (match and (inputs or header.groups) and all(source.is_file() for source in inputs)):
            return None
        return LockSpec(match[1], inputs, header.extras, header.groups)

    def spec(self, name: str) -> LockSpec:
        return next(spec for spec in self.specs() if spec.name == name)

    def tests(self) -> list[Path]:
        return sorted({*self.folder.glob("test_*.py"), *self.folder.glob("*/test_*.py")})

    def template(self, spec: LockSpec) -> Path:
        return spec.output or self.folder / self.pattern.replace("{name}", spec.name)

    def is_per_python(self, spec: LockSpec) -> bool:
        return _PYTHON in self.template(spec).name

    def path(self, spec: LockSpec, python: Python) -> Path:
        template = self.template(spec)
        return template.with_name(template.name.replace(_PYTHON, python.slug))

    def existing(self, spec: LockSpec) -> dict[Path, Header]:
        """The spec's files on disk. A header's `python` is filled in from the file's name where that has one."""
        template = self.template(spec)
        found = {}
        for path in sorted(template.parent.glob(glob.escape(template.name).replace(_PYTHON, "3_*"))):
            if path.is_file() and (match := self._match(spec, path)):
                header = header_of(path)
                found[path] = replace(header, python=Python.parse(match[1])) if match.lastindex else header
        return found

    def owner(self, path: Path, specs: list[LockSpec]) -> LockSpec | None:
        """The spec that an included file is a lock of: for any Python, or under pip-compile's name for it."""
        for spec in specs:
            if self._match(spec, path):
                return spec
            if path == self.predecessor(spec) and (not path.exists() or is_compiled(path)):
                return spec
        return None

    def predecessor(self, spec: LockSpec) -> Path | None:
        """Where pip-compile would have written this lock."""
        return spec.inputs[0].with_suffix(".txt") if spec.inputs and spec.inputs[0].suffix == ".in" else None

    def _match(self, spec: LockSpec, path: Path) -> re.Match[str] | None:
        template = self.template(spec)
        pattern = re.escape(template.name).replace(re.escape(_PYTHON), r"(3_(?:[89]|\d\d)(?:_\d+)?t?)")
        return re.fullmatch(pattern, path.name) if path.parent == template.parent else None


def header_of(path: Path) -> Header:
    return read_header(path, _text(path))


def is_compiled(path: Path) -> bool:
    """Whether a tool generated the file, as opposed to a person who keeps constraints in it."""
    return path.is_file() and bool(re.search(r"(?i)generated by (pip-compile|uv|wheelproof)|# via|--hash", _text(path)))


def require_one_python(layout: Layout, spec: LockSpec, pythons: list[Python]) -> None:
    if len(pythons) > 1 and not layout.is_per_python(spec):
        listed = ", ".join(map(str, pythons))
        way_out = f"put {_PYTHON} in its name, or choose one with --python"
        raise UsageError(f"{shown(layout.template(spec))} cannot hold Python {listed}: {way_out}")


def _text(path: Path) -> str:
    return decode(read_bytes(path)[:65536], shown(path), lenient=True)[0]
