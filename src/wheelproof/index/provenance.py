"""Which index a package comes from, where more than one could supply it.

pip pools its indexes, so whoever publishes the highest version under a name wins. Here the project's stated source
decides, or else the hashes of the package's pin. With neither, two indexes that share no file are an error.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from wheelproof.index.pages import Page, ProjectPages, algorithms_of
from wheelproof.index.sources import LOCATION_OPTIONS, source_for
from wheelproof.index.store import Store
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Finding
from wheelproof.model.locks import Lock, Option
from wheelproof.model.pins import Pin
from wheelproof.model.releases import IndexSource
from wheelproof.model.sources import NO_SOURCES, Sources
from wheelproof.model.targets import Target


@dataclass(frozen=True, eq=False)
class Provenance:
    stated: Sources = NO_SOURCES
    indexes: Mapping[Option, IndexSource] = field(default_factory=dict)  # each one that `stated` names
    lock: Lock | None = None  # the one at hand, whose pins count before those of the project's other locks
    locked: Callable[[], Sequence[Pin]] = tuple
    is_ignored: Callable[[Finding], bool] = lambda finding: False

    def own_indexes(self, name: str, target: Target | None = None, chosen: Collection[str] = ()) -> list[IndexSource]:
        origins = [source.origin for source in self.stated.of(name, target, chosen)]
        return [self.indexes[origin] for origin in origins if isinstance(origin, Option)]

    def allowed(
        self, name: str, pooled: Sequence[IndexSource], target: Target | None, chosen: Collection[str]
    ) -> tuple[IndexSource, ...]:
        """The indexes that may supply a package on a target, or with none, on any target."""
        own = self.own_indexes(name, target, chosen)
        if not own or (not target and all(source.is_conditional for source in self.stated.of(name))):
            barred = [self.indexes[option].url for pattern, option in self.stated.barred if fnmatchcase(name, pattern)]
            own += [source for source in pooled if source.url not in barred]
        return tuple(dict.fromkeys(own))

    def narrowed(
        self, name: str, every: ProjectPages, asked: Sequence[IndexSource], target: Target | None, store: Store
    ) -> ProjectPages:
        """The pages that a new pin may come from. `asked` are the indexes that `every` page was looked for on."""
        pages = every.pages
        pins = _named(self.lock.pins if self.lock else (), name, target)
        if len(pages) < 2:
            objection = self._if_replaced(name, pages, pins, asked)
            return ProjectPages(pages, objection=objection) if objection else every
        pins = pins or _named(self.locked(), name, target)
        holders = [page for page in pages if any(_holds(page, pin, store) for pin in pins)]
        if holders and all(pin.hashes for pin in pins):
            return _only([page for page in pages if page in holders or _is_own_folder(page)], pages)
        candidates = holders or pages
        strangers = _strangers(candidates, store)
        if not strangers:
            return _only(candidates, pages)
        for option in self.stated.preferred:
            for page in candidates:
                if page.source.url == self.indexes[option].url:
                    return _only([page], pages)
        labels = " and ".join(page.source.label for page in strangers)
        message = f"{name} is on {labels}, which share no file of it, so one of them may be a stranger's"
        return ProjectPages(pages, objection=self._objection(name, message, [page.source for page in strangers]))

    def _if_replaced(
        self, name: str, pages: Sequence[Page], pins: Sequence[Pin], asked: Sequence[IndexSource]
    ) -> Finding | None:
        """Object if a pin is gone, and the one index that has its name need not be the one that it came from."""
        if not pins or not pages or pages[0].source.is_local or self.own_indexes(name):
            return None
        if any(ProjectPages(list(pages)).matching(pin.version) for pin in pins if pin.version):
            return None
        assert self.lock
        named = {source_for(each.value).url for each in self.lock.options if each.name in LOCATION_OPTIONS}
        if len(named | {source.url.rstrip("/") for source in asked}) < 2:
            return None
        source = pages[0].source
        message = f"no index has {pins[0]} any more, and the {name} on {source.label} may be a stranger's"
        return self._objection(name, message, [source], ", or else restore the index that the pin is from")

    def _objection(
        self, name: str, message: str, choices: Sequence[IndexSource], otherwise: str = ""
    ) -> Finding | None:
        # The main index comes first in a pool, and is the likeliest to be the public one.
        lines = " or ".join(f'`sources = {{ {name} = "{source.label}" }}`' for source in reversed(choices))
        hint = f"say in [tool.wheelproof] where it comes from: {lines}{otherwise}"
        finding = Rule.MULTIPLE_INDEXES.at(None, message, hint, package=name, severity="error")
        return None if self.is_ignored(finding) else finding


def _named(pins: Sequence[Pin], name: str, target: Target | None) -> list[Pin]:
    """A package's pins from an index: those for the target, or else all."""
    named = [pin for pin in pins if pin.name == name and pin.is_exact and not pin.archive]
    return [pin for pin in named if target and target.matches(pin.marker)] or named


def _only(kept: list[Page], pages: Sequence[Page]) -> ProjectPages:
    return ProjectPages(kept, passed_over=[page.source for page in pages if page not in kept])


def _is_own_folder(page: Page) -> bool:
    return page.source.is_flat and page.source.is_local


def _holds(page: Page, pin: Pin, store: Store) -> bool:
    """Whether the pin is from this page. One with no hashes can tell only by its version."""
    assert pin.version
    files = ProjectPages([page]).matching(pin.version)
    if not pin.hashes:
        return bool(files)
    algorithms = algorithms_of(pin.hashes)
    return any(store.hashed(file, algorithms).hashes & pin.hashes for file in files)


def _strangers(pages: Sequence[Page], store: Store) -> list[Page]:
    """Two pages that may be for different projects, if there are any. A mirror has some files of the original."""
    indexes = [page for page in pages if not page.source.is_flat]
    if not indexes:
        return []
    largest = max(indexes, key=lambda page: len(page.listing.entries))
    for page in pages:
        if page is not largest and page.by_version and largest.by_version and not _is_akin(page, largest, store):
            return [each for each in pages if each in (page, largest)]
    return []


def _is_akin(page: Page, index: Page, store: Store) -> bool:
    if page.source.is_flat:  # it often has one's own builds of public releases, and is harmless while it is ahead
        releases = {version.public for version in index.by_version}
        is_ahead = max(page.by_version) > max(index.by_version)
        return is_ahead or any(version.public in releases for version in page.by_version)
    for version in sorted(page.by_version.keys() & index.by_version.keys(), reverse=True):
        theirs = {file.filename: file for file in index.files(version)}
        for file in page.files(version):
            other = theirs.get(file.filename)
            if other and (file.hashes & other.hashes or store.hashed(file).sha256 == store.hashed(other).sha256):
                return True
    return False
