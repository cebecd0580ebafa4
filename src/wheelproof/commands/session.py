"""All that the steps of one run share, and its clean-up."""

from __future__ import annotations

import contextlib
import functools
import os
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from wheelproof.formats.requirements import Reader
from wheelproof.index.cache import Cache
from wheelproof.index.client import Client
from wheelproof.index.pipconfig import read_pip_config
from wheelproof.index.pool import Index
from wheelproof.index.sources import IndexChoice
from wheelproof.index.store import Mismatch, Store
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Defect, Unavailable, UsageError
from wheelproof.model.pins import Option
from wheelproof.project.settings import Settings
from wheelproof.report.collector import Collector, OpenStep
from wheelproof.system.keyring import keyring_login
from wheelproof.system.process import Runner
from wheelproof.system.secrets import redact, secrets_scope

if TYPE_CHECKING:
    from wheelproof.engines.selection import Engines

_CONNECTIONS = 12  # more was no faster, and some mirrors stall new connections beyond about twenty


class Session:
    def __init__(self, command: str, settings: Settings) -> None:
        # Python 3.11 fills this table on first use with no lock, and uv and packaging read it from our threads.
        sysconfig.get_config_vars()
        self.settings, self.layout = settings, settings.layout
        self.collector = Collector(command, settings.strict, settings.ignore)
        self.runner = Runner()
        self.jobs = settings.jobs or max(2, os.cpu_count() or 1)
        pip = read_pip_config()
        for link in settings.find_links:
            if os.path.isabs(link) and not os.path.exists(link):
                raise UsageError(f"the --find-links folder {link} does not exist")
        self.choice = IndexChoice(
            pip, settings.index_url, settings.extra_index_url, settings.find_links, settings.no_index
        )
        self.client = Client(
            pip,
            Cache(settings.cache_dir),
            functools.partial(keyring_login, self.runner, pip.keyring_provider),
            offline=settings.offline,
            timeout=settings.timeout or pip.timeout,
            connections=settings.jobs or _CONNECTIONS,
        )
        self.store = Store(self.client, self.runner.scratch)
        self.reader = Reader(settings.root, self.client.text_file)

    @property
    def engines(self) -> Engines:
        from wheelproof.engines.selection import Engines

        arguments = self.runner, self.settings.engine, self.client.cache.root, 2 * self.jobs
        return self.client.once(Engines, lambda: Engines(*arguments))

    def index(
        self, options: Sequence[Option] = (), known: Iterable[Option] = (), *, trust_cache: bool = False
    ) -> Index:
        """The indexes for a file with these option lines."""
        self.client.trusted_hosts.update(option.value for option in options if option.name == "--trusted-host")
        return Index(self.client, self.store, self.choice.sources(options, known), trust_cache)

    @contextlib.contextmanager
    def step(self, name: str, subject: str | None = None, targets: Iterable[object] = ()) -> Iterator[OpenStep]:
        with self.collector.step(name, subject, targets) as step:
            try:
                yield step
            except Mismatch as mismatch:
                raise Defect(Rule.HASH_MISMATCH.at(None, str(mismatch))) from None


@contextlib.contextmanager
def opened(command: str, settings: Settings) -> Iterator[Session]:
    """Start a run. However the block ends, no child process, request, temporary folder or secret outlives it."""
    with secrets_scope(), _closing(Session(command, settings)) as session:
        yield session


@contextlib.contextmanager
def _closing(session: Session) -> Iterator[Session]:
    command = session.collector.command
    try:
        yield session
    except Unavailable as outage:
        session.collector.record(command, "incomplete", str(outage))
    except UsageError as error:
        raise UsageError(redact(str(error))) from None
    except OSError as error:
        # A file that the user named has its own UsageError. This is the machine's trouble, such as a full disk.
        subject = error.filename or "a file operation failed"
        session.collector.record(command, "incomplete", f"{subject}: {error.strerror or error}")
    finally:
        session.client.close()
        session.runner.close()
        session.client.cache.sweep()
