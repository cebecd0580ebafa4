"""All that the steps of one run share, and its clean-up."""

from __future__ import annotations

import contextlib
import functools
import os
import sysconfig
from collections.abc import Iterable, Iterator

from wheelproof.formats.requirements import Reader
from wheelproof.index.cache import Cache
from wheelproof.index.client import Client
from wheelproof.index.keyring import keyring_login
from wheelproof.index.pipconfig import read_pip_config
from wheelproof.index.pool import Indexes
from wheelproof.index.sources import IndexChoice
from wheelproof.index.store import Mismatch, Store
from wheelproof.model.catalogue import Rule
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.findings import Defect
from wheelproof.model.sources import Sources
from wheelproof.project.building import Builder, unpacked
from wheelproof.project.config_files import text_of
from wheelproof.project.layout import LockSpec
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.sources import locked_pins, project_sources
from wheelproof.project.trees import Trees
from wheelproof.report.collector import Collector, OpenStep
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.system.git import Repositories
from wheelproof.system.interpreters import detect_host
from wheelproof.system.process import Runner
from wheelproof.system.secrets import keep_index_url, publish, redact, secrets_scope
from wheelproof.system.threads import Once

_CONNECTIONS = 12  # more was no faster, and some mirrors stall new connections beyond about twenty


class Session:
    """Builds the parts that a command connects. Nothing below the commands sees it."""

    def __init__(self, command: str, settings: Settings) -> None:
        # Python 3.11 fills this table on first use with no lock, and uv and packaging read it from our threads.
        sysconfig.get_config_vars()
        self.settings = settings
        self.host = detect_host()
        self.jobs = settings.jobs or max(2, os.cpu_count() or 1)
        self.named: LockSpec | None = None  # the inputs that the command line names
        self._once = Once()
        self.collector = Collector(command, settings.strict, settings.ignore)
        self.runner = Runner()
        self.indexes = self._connect()
        repositories = Repositories(self.runner, offline=settings.offline)
        self.trees = Trees(repositories, self.indexes, lambda: self.resolvers, self.host)
        reader = Reader(settings.root, self.indexes.client.text_file, trees=self.trees)
        self.project = Project(settings, reader, self.host, sources=self._sources)
        self.layout = self.project.layout

    def _connect(self) -> Indexes:
        settings = self.settings
        pip = read_pip_config(self.host)
        for link in settings.find_links:
            if os.path.isabs(link) and not os.path.exists(link):
                raise UsageError(f"the --find-links folder {link} does not exist")
        publish(text_of(settings.root / "pyproject.toml"))
        for url in (pip.index_url, *pip.extra_index_urls, *pip.find_links, pip.proxy, *settings.index_urls):
            keep_index_url(url or "")
        choice = IndexChoice(pip, settings.index_url, settings.extra_index_url, settings.find_links, settings.no_index)
        client = Client(
            pip,
            Cache(settings.cache_dir),
            functools.partial(keyring_login, self.runner, pip.keyring_provider),
            offline=settings.offline,
            timeout=settings.timeout or pip.timeout,
            connections=settings.jobs or _CONNECTIONS,
            absent_on_403=settings.absent_on_403,
        )
        cutoff = settings.exclude_newer or pip.uploaded_prior_to
        store = Store(client, self.runner.scratch)
        return Indexes(
            choice,
            client,
            store,
            tuple(settings.binary_options()),
            cutoff,
            self.collector.is_ignored,
            sources=self._sources,
            locked=lambda: self._once(locked_pins, lambda: locked_pins(self.project)),
        )

    def _sources(self) -> Sources:
        return self._once(project_sources, lambda: project_sources(self.project, self.named))

    @property
    def resolvers(self) -> Resolvers:
        """Made on first use, since a command that needs none should not pay for importing them."""

        cache = self.indexes.client.cache.root
        unpack = functools.partial(unpacked, self.runner)
        arguments = self.runner, self.host, self.settings.engine, cache, 2 * self.jobs, unpack
        return self._once(Resolvers, lambda: Resolvers(*arguments))

    def builder(self) -> Builder:
        """What a build works with. Like `resolvers`, it is imported only by a command that needs it."""

        return Builder(self.project, self.indexes, self.resolvers, self.runner)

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
        session.indexes.client.close()
        session.runner.close()
        session.indexes.client.cache.sweep()
