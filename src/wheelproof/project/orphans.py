"""Locks that nothing regenerates any more, because their input is gone."""

from pathlib import Path

from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding, Place
from wheelproof.model.text import some
from wheelproof.project.layout import Layout, header_of
from wheelproof.system.files import absolute, shown


def orphaned_locks(layout: Layout) -> dict[Path, Finding]:
    """A finding for each file in the locks' folder that belongs to no lock, and whose header names a missing input."""
    specs = layout.specs()
    orphans = {}
    for path in layout.files():
        if layout.owner(path, specs):
            continue
        sources = header_of(path).sources
        gone = [source for source in sources if not absolute(source, layout.root).is_file()]
        if gone:
            message = f"{shown(path)} was made from {some(gone)}, which is gone, so nothing keeps it current"
            orphans[path] = Rule.ORPHANED_LOCK.at(Place(shown(path)), message)
    return orphans
