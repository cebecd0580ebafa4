"""Choosing the hashes that a pin gets in the new lock."""

from dataclasses import dataclass, replace

from wheelproof.engines.view import IndexView
from wheelproof.index.integrity import Mismatch
from wheelproof.model.errors import Unavailable
from wheelproof.model.pins import Pin
from wheelproof.model.releases import OTHER, IndexFile, best_file, locked_files
from wheelproof.model.text import without_login


@dataclass(frozen=True)
class HashChooser:
    view: IndexView
    old_pins: tuple[Pin, ...]
    renewed: frozenset[str]  # the packages whose old hashes are dropped
    refresh: bool  # whether every pin gains the hashes of files that were added to its release

    def with_hashes(self, pin: Pin) -> Pin:
        """Give the pin its hashes.

        A kept pin keeps its own. It gains the release's others when asked to, or when none of its own will do.
        """
        pin = self._with_locked_hashes(pin)
        try:
            pin = self._without_unwanted_hashes(pin)
            if not self._lacks_hashes(pin):
                return pin
            files = self._files(pin)
        except (Unavailable, Mismatch):
            return pin  # it matters only if the pin is needed, and then the checks meet the same failure
        if pin.hashes and not self.refresh and not self._serves_target(files):
            return pin
        return replace(pin, hashes=pin.hashes | {f"sha256:{file.sha256}" for file in files})

    def _with_locked_hashes(self, pin: Pin) -> Pin:
        earlier = [old for old in self.old_pins if is_same_release(old, pin)]
        hashes: frozenset[str] = frozenset()
        if pin.archive and pin.hashes:
            hashes = pin.hashes
        elif pin.name not in self.renewed:
            for old in earlier:
                hashes |= old.hashes
        known = next(iter(earlier), pin)
        return Pin(
            name=pin.name,
            version=pin.version,
            hashes=hashes,
            origin=pin.origin,
            via=pin.via or known.via,
            place=known.place,
        )

    def _without_unwanted_hashes(self, pin: Pin) -> Pin:
        """Drop those of files from another source or after the cut-off, which an installer would be free to take."""
        release = self.view.index.release(pin)
        late = [file.hashes for file in release.files if self.view.policy.is_too_new(file)]
        if len(late) == len(release.files):
            return pin  # nothing would be left, and the checks say why
        return replace(pin, hashes=pin.hashes.difference(release.stray_hashes, *late))

    def _files(self, pin: Pin) -> list[IndexFile]:
        """The release's wheels and sdists, as they were at the cut-off, on the index that the package comes from."""
        files = list(self.view.index.release(pin).files)
        if pin.archive or not pin.version:
            return files
        if self.view.index.project(pin.name).objection:
            return []
        visible = [self.view.index.store.remembered(file) for file in self.view.files(pin.name, pin.version)]
        known = {(file.filename, mark) for file in visible for mark in (file.source, file.sha256)}
        wanted = [file for file in files if known & {(file.filename, file.source), (file.filename, file.sha256)}]
        return [file for file in wanted if file.kind != OTHER]

    def _lacks_hashes(self, pin: Pin) -> bool:
        if not pin.hashes:
            return True
        if pin.archive:
            return False
        locked = locked_files(self.view.index.release(pin).files, pin)
        return self.refresh or bool(locked and not self._serves_target(locked))

    def _serves_target(self, files: list[IndexFile]) -> bool:
        best = best_file(files, self.view.target, self.view.policy.binary)
        return best is not None and best.yanked is None


def is_same_release(old: Pin, new: Pin) -> bool:
    """Whether two pins name one version from one place, whatever their hashes, markers and logins."""
    if old.name != new.name or old.version != new.version:
        return False
    return _archive_url(old) == _archive_url(new)


def _archive_url(pin: Pin) -> str | None:
    if pin.archive is None:
        return None
    return without_login(pin.archive.url)
