"""All the indexes that one run may ask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

from wheelproof.index.client import Client
from wheelproof.index.pool import Index
from wheelproof.index.sources import LOCATION_OPTIONS, IndexChoice, source_for
from wheelproof.index.store import Store
from wheelproof.index.trust import is_ignored_by_pip, trusting
from wheelproof.model.binary_policy import BinaryPolicy
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect
from wheelproof.model.findings import Finding, Place
from wheelproof.model.locks import Option
from wheelproof.model.pins import Requirement
from wheelproof.model.policy import FilePolicy
from wheelproof.model.releases import IndexSource


@dataclass(frozen=True)
class Indexes:
    choice: IndexChoice
    client: Client
    store: Store
    binary_options: tuple[Option, ...] = ()  # from the settings, which hold whatever a file says
    cutoff: datetime | None = None  # files that were uploaded since are left out
    is_ignored: Callable[[Finding], bool] | None = None

    def pool(self, options: Sequence[Option] = (), known: Iterable[Option] = (), *, trust_cache: bool = False) -> Index:
        """The indexes for a file with these option lines. The `known` lines only lend their logins.

        Raises Defect if pip would ignore one of them, so that no request or login goes to it in the clear.
        """
        sources = self.choice.sources(options, known)
        self._require_secure(options)
        hosts = _trusted_hosts(options)
        policy = FilePolicy(BinaryPolicy.of([*options, *self.binary_options]), self.cutoff)
        return Index(
            client=self.client,
            store=self.store,
            sources=tuple(trusting(source, hosts) for source in sources),
            trust_cache=trust_cache,
            policy=policy,
            trusted_hosts=hosts,
        )

    def insecure(self, options: Sequence[Option]) -> Iterator[Finding]:
        """A finding for each source of a file with these option lines that pip would ignore."""
        hosts = (*self.choice.pip.trusted_hosts, *_trusted_hosts(options))
        for source in self.choice.sources(options):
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

    def _require_secure(self, options: Sequence[Option]) -> None:
        findings = list(self.insecure(options))
        if self.is_ignored and all(map(self.is_ignored, findings)):
            return
        if findings:
            raise Defect(*findings)


def _trusted_hosts(options: Iterable[Option]) -> frozenset[str]:
    return frozenset(option.value for option in options if option.name == "--trusted-host")


def _place_of(source: IndexSource, options: Iterable[Option]) -> Place | None:
    """The line that names the source. There is none if it comes from settings."""
    for option in options:
        if option.name in LOCATION_OPTIONS and source_for(option.value, flat=source.is_flat).url == source.url:
            return option.place
    return None
