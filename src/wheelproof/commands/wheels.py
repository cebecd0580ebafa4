"""The wheels of a run: named by the user, or built from the project."""

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.formats.filenames import SDIST_SUFFIXES
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, UsageError
from wheelproof.model.findings import Place
from wheelproof.model.pins import LocalPackage
from wheelproof.model.report import WheelDigest
from wheelproof.system.files import file_digest, shown


def wheel_paths(arguments: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Files, folders, and patterns that no shell has expanded. The sdist that `dist/*` brings along is left out."""
    named = [os.fspath(argument) for argument in arguments]
    found: list[Path] = []
    for name in named:
        matches = [name] if os.path.exists(name) else sorted(glob.glob(name))
        if not matches:
            raise UsageError(f"cannot read {name}: no such file")
        for path in map(Path, matches):
            if path.is_dir():
                found += sorted(path.glob("*.whl"))
            elif not path.name.endswith(SDIST_SUFFIXES):
                found.append(path)
    if named and not found:
        raise UsageError(f"there is no wheel in {', '.join(named)}")
    if other := next((path for path in found if path.suffix != ".whl"), None):
        raise UsageError(f"{shown(other)} is not a wheel: its name does not end in .whl")
    return list(dict.fromkeys(found))


def read_wheels(session: Session, paths: Iterable[Path]) -> list[LocalPackage]:
    """A wheel that cannot be read fails its `inspect` step here, and is left out."""
    wheels = []
    for path in paths:
        try:
            wheels.append(read_wheel(path))
        except Defect as defect:
            with session.step("inspect", path.name):
                raise defect from None
        session.collector.wheels.append(WheelDigest(shown(path), file_digest(path)))
    return wheels


def build_wheel(session: Session) -> list[LocalPackage]:
    from wheelproof.engines.engine import EngineFailed
    from wheelproof.engines.view import IndexView

    root = session.settings.root
    if not any((root / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise UsageError("no wheel was named, and there is no pyproject.toml or setup.py to build one from")
    wheels = []
    with session.step("build") as step:
        view = IndexView(
            session.indexes.pool(), session.host.target(session.host.python), cutoff=session.settings.exclude_newer
        )
        try:
            path = session.engines.build(view, root)
        except EngineFailed as failure:
            raise Defect(Rule.BUILD_FAILED.at(None, f"the project does not build:\n{failure}")) from None
        wheels.append(replace(read_wheel(path), place=Place(path.name)))
        session.collector.wheels.append(WheelDigest(path.name, file_digest(path)))
        step.reason = path.name
    return wheels
