"""Starting a run and ending it."""

import contextlib
import functools
import os
import sysconfig
from collections.abc import Collection, Iterator

from wheelproof.formats.requirements import Reader
from wheelproof.index.cache import Cache
from wheelproof.index.client import Client
from wheelproof.index.keyring import keyring_login
from wheelproof.index.pipconfig import PipConfig, read_pip_config
from wheelproof.index.pool import Indexes
from wheelproof.index.sources import IndexChoice
from wheelproof.index.store import Store
from wheelproof.model.catalogue import Area
from wheelproof.model.errors import Unavailable, UsageError
from wheelproof.model.sources import Sources
from wheelproof.project.building import unpacked
from wheelproof.project.config_files import text_of
from wheelproof.project.context import Context
from wheelproof.project.ignores import unused_ignores
from wheelproof.project.layout import LockSpec
from wheelproof.project.project import Project
from wheelproof.project.settings import Settings
from wheelproof.project.sources import locked_pins, project_sources
from wheelproof.project.trees import Trees
from wheelproof.report.collector import Collector
from wheelproof.resolver.resolvers import Resolvers
from wheelproof.system.git import Repositories
from wheelproof.system.interpreters import detect_host
from wheelproof.system.process import Runner
from wheelproof.system.secrets import keep_index_url, publish, redact, secrets_scope

_CONNECTIONS = 12  # more was no faster, and some mirrors stall new connections beyond about twenty


@contextlib.contextmanager
def opened(command: str, settings: Settings, named: LockSpec | None = None) -> Iterator[Context]:
    """However the block ends, no child process, request, temporary folder or secret outlives it.

    `named` has the inputs that the command line names.
    """
    with secrets_scope():
        context = _connected(command, settings, named)
        try:
            yield context
        except Unavailable as outage:
            context.step(command).mark_incomplete(str(outage))
        except UsageError as error:
            raise UsageError(redact(str(error))) from None
        except OSError as error:
            # A file that the user named has its own UsageError. This is the machine's trouble, such as a full disk.
            context.step(command).mark_incomplete(
                f"{error.filename or 'a file operation failed'}: {error.strerror or error}"
            )
        finally:
            context.indexes.client.close()
            context.runner.close()
            context.indexes.client.cache.sweep()


def _connected(command: str, settings: Settings, named: LockSpec | None) -> Context:
    # Python 3.11 fills this table on first use with no lock, and uv and packaging read it from our threads.
    sysconfig.get_config_vars()
    host = detect_host()
    runner = Runner()
    jobs = settings.jobs or max(2, os.cpu_count() or 1)
    pip = read_pip_config(host)
    client = _client(settings, pip, runner)

    def sources() -> Sources:
        return context.once(project_sources, lambda: project_sources(context.project, named))

    indexes = Indexes(
        IndexChoice(pip, settings.index_url, settings.extra_index_url, settings.find_links, settings.no_index),
        client,
        Store(client, runner.scratch),
        tuple(settings.binary_options()),
        settings.exclude_newer or pip.uploaded_prior_to,
        settings.is_ignored,
        sources=sources,
        locked=lambda: context.once(locked_pins, lambda: locked_pins(context.project)),
    )
    resolvers = Resolvers(
        runner, host, settings.engine, client.cache.root, 2 * jobs, functools.partial(unpacked, runner)
    )
    trees = Trees(Repositories(runner, offline=settings.offline), indexes, lambda: context.resolvers, host)
    project = Project(settings, Reader(settings.root, client.text_file, trees=trees), host, sources=sources)
    context: Context = Context(
        project, indexes, resolvers, runner, Collector(command, settings.strict, settings.ignore), jobs
    )
    return context


def _client(settings: Settings, pip: PipConfig, runner: Runner) -> Client:
    for link in settings.find_links:
        if os.path.isabs(link) and not os.path.exists(link):
            raise UsageError(f"the --find-links folder {link} does not exist")
    publish(text_of(settings.root / "pyproject.toml"))
    for url in (pip.index_url, *pip.extra_index_urls, *pip.find_links, pip.proxy, *settings.index_urls):
        keep_index_url(url or "")
    return Client(
        pip,
        Cache(settings.cache_dir),
        functools.partial(keyring_login, runner, pip.keyring_provider),
        offline=settings.offline,
        timeout=settings.timeout or pip.timeout,
        connections=settings.jobs or _CONNECTIONS,
        absent_on_403=settings.absent_on_403,
    )


def point_out_unused(context: Context, areas: Collection[Area]) -> None:
    """Warn of each entry of the `ignore` setting that belongs to one of these areas, and matched nothing."""
    if context.settings.ignore:
        report = context.collector.report()
        findings = [finding for result in context.collector.results for finding in result.findings]
        context.collector.add(unused_ignores(context.project, areas, report.steps, findings, report.claims))
