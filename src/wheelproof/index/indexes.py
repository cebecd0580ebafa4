"""All the indexes that one run may ask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from wheelproof.index.client import Client
from wheelproof.index.pool import Index
from wheelproof.index.sources import IndexChoice
from wheelproof.index.store import Store
from wheelproof.model.pins import BinaryPolicy, Option, Requirement
from wheelproof.model.policy import FilePolicy


@dataclass(frozen=True)
class Indexes:
    choice: IndexChoice
    client: Client
    store: Store
    binary_options: tuple[Option, ...] = ()  # from the settings, which hold whatever a file says
    cutoff: datetime | None = None  # files that were uploaded since are left out

    def pool(self, options: Sequence[Option] = (), known: Iterable[Option] = (), *, trust_cache: bool = False) -> Index:
        """The indexes for a file with these option lines. The `known` lines only lend their logins."""
        for option in options:
            if option.name == "--trusted-host":
                self.client.trusted_hosts.add(option.value)
        policy = FilePolicy(BinaryPolicy.of([*options, *self.binary_options]), self.cutoff)
        return Index(self.client, self.store, self.choice.sources(options, known), trust_cache, policy)

    def remember_logins(self, requirements: Iterable[Requirement]) -> None:
        """Keep the login in each direct URL of an input, since the lock has the same URL without it."""
        for requirement in requirements:
            if requirement.archive:
                self.pool().direct_file(requirement.name, requirement.archive.url)
