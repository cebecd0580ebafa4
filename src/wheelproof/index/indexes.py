"""All the indexes that one run may ask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import urlsplit

from wheelproof.index.client import Client
from wheelproof.index.pool import Index
from wheelproof.index.provenance import Provenance
from wheelproof.index.sources import LOCATION_OPTIONS, IndexChoice, source_for
from wheelproof.index.store import Store
from wheelproof.index.trust import is_ignored_by_pip, trusting
from wheelproof.model.binary_policy import BinaryPolicy
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Lock, Option
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.policy import FilePolicy
from wheelproof.model.releases import IndexSource
from wheelproof.model.sources import NO_SOURCES, VIA_SOURCES, Sources


@dataclass(frozen=True)
class Indexes:
    choice: IndexChoice
    client: Client
    store: Store
    binary_options: tuple[Option, ...] = ()  # from the settings, which hold whatever a file says
    cutoff: datetime | None = None  # files that were uploaded since are left out
    is_ignored: Callable[[Finding], bool] = lambda finding: False
    sources: Callable[[], Sources] = Sources  # what the project states
    locked: Callable[[], Sequence[Pin]] = tuple  # the pins of all of its locks

    def pool(
        self,
        options: Sequence[Option] = (),
        known: Iterable[Option] = (),
        *,
        lock: Lock | None = None,
        trust_cache: bool = False,
    ) -> Index:
        """The indexes for a file with these option lines. The `known` lines only lend their logins.

        The packages that `lock` pins stay with the indexes that they are from. Raises Defect if pip would ignore an
        index, so that no request or login goes to it in the clear.
        """
        stated = self.sources()
        lenders = [source_for(each.value) for each in (*stated.own_indexes, *stated.indexes) if "@" in each.value]
        if lock and any(pin.listed for pin in lock.pins):
            stated = NO_SOURCES  # such a lock says itself where each file is
        own = {option.identity[1] for option in stated.own_indexes}
        options = [each for each in options if VIA_SOURCES not in each.via or each.identity[1] not in own]
        choice = replace(self.choice, of_tools=stated.indexes)
        pooled = choice.sources(options, known)
        named = [*stated.own_indexes, *stated.preferred, *(option for _, option in stated.barred)]
        by_option = {option: choice.source_of(option, pooled) for option in named}
        findings = list(self._insecure([*pooled, *by_option.values()], options))
        if not all(map(self.is_ignored, findings)):
            raise Defect(*findings)
        hosts = _trusted_hosts(options)
        return Index(
            client=self.client,
            store=self.store,
            sources=tuple(trusting(source, hosts) for source in pooled),
            trust_cache=trust_cache,
            policy=FilePolicy(BinaryPolicy.of([*options, *self.binary_options]), self.cutoff),
            trusted_hosts=hosts,
            provenance=Provenance(
                stated=stated,
                indexes={option: trusting(source, hosts) for option, source in by_option.items()},
                lock=lock,
                locked=self.locked,
                is_ignored=self.is_ignored,
            ),
            lenders=tuple(lenders),
        )

    def insecure(self, options: Sequence[Option]) -> Iterator[Finding]:
        """A finding for each source of a file with these option lines that pip would ignore."""
        return self._insecure(self.choice.sources(options), options)

    def _insecure(self, sources: Iterable[IndexSource], options: Sequence[Option]) -> Iterator[Finding]:
        hosts = (*self.choice.pip.trusted_hosts, *_trusted_hosts(options))
        for source in dict.fromkeys(sources):
            if is_ignored_by_pip(source, hosts):
                message = f"pip ignores {source.label}, because it is plain http and its host is not trusted"
                hint = (
                    f"use https, or trust it: `--trusted-host {urlsplit(source.url).hostname}` in the input or pip.conf"
                )
                yield Rule.INSECURE_INDEX.at(_place_of(source, options), message, hint)

    def remember_logins(self, requirements: Iterable[Requirement]) -> None:
        """Keep the login in each direct URL of an input, since the lock has the same URL without it.

        The names are kept too: their pages can show that an index which answers 403 is open.
        """
        direct = Index(self.client, self.store, sources=())
        for requirement in requirements:
            if requirement.archive:
                direct.direct_file(requirement.name, requirement.archive.url)
            elif requirement.name:
                self.client.wanted_projects.add(requirement.name)


def _trusted_hosts(options: Iterable[Option]) -> frozenset[str]:
    return frozenset(option.value for option in options if option.name == "--trusted-host")


def _place_of(source: IndexSource, options: Iterable[Option]) -> Place | None:
    """The line that names the source. There is none if it comes from settings."""
    for option in options:
        if option.name in LOCATION_OPTIONS and source_for(option.value, flat=source.is_flat).url == source.url:
            return option.place
    return None
