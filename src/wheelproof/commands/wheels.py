"""Recording the wheels of a run, whether the user named them or they are built."""

from collections.abc import Iterable
from pathlib import Path

from wheelproof.commands.session import Session
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.findings import Defect
from wheelproof.model.locks import LocalPackage
from wheelproof.model.report import StepKind, WheelDigest
from wheelproof.system.files import file_digest, shown


def read_wheels(session: Session, paths: Iterable[Path]) -> list[LocalPackage]:
    """Read each wheel's metadata. One that cannot be read fails its `inspect` step here, and is left out."""
    wheels = []
    for path in paths:
        try:
            wheels.append(read_wheel(path))
        except Defect as defect:
            with session.step(StepKind.INSPECT, path.name):
                raise defect from None
        session.collector.wheels.append(WheelDigest(shown(path), file_digest(path)))
    return wheels
