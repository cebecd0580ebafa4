"""`--out`: keeping the files of a run that passed."""

from collections.abc import Mapping
from pathlib import Path

from wheelproof.artifacts.keeping import keep_files
from wheelproof.commands.session import Session
from wheelproof.model.text import counted, some
from wheelproof.system.files import shown


def keep_if_passed(session: Session, digests: Mapping[Path, str], folder: Path) -> None:
    """Copy the files into the folder if the run has passed. `digests` has the SHA-256 of each, as it was checked."""
    collector = session.collector
    if not collector.report().ok:
        collector.notes.append(f"nothing was written to {shown(folder)}, since the run did not pass")
        return
    others = keep_files(digests, folder)
    names = {path.name for path in digests}
    collector.notes.append(f"kept {counted(len(names), 'file')} in {shown(folder)}")
    if others:
        listed = some(path.name for path in others)
        collector.notes.append(
            f"{shown(folder)} also holds {listed}, which this run did not check: do not publish those"
        )
