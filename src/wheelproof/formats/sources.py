"""Where uv, Poetry and PDM are told to take packages from. Each function raises ValueError for a malformed table."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from packaging.utils import canonicalize_name

from wheelproof.formats.lines import expand
from wheelproof.formats.locks.graph import normalised_marker, repository_at
from wheelproof.formats.locks.poetry import constraint_marker
from wheelproof.formats.requirements import with_tree_origin
from wheelproof.formats.toml import Table
from wheelproof.model.findings import Place
from wheelproof.model.locks import Option
from wheelproof.model.origins import ArchiveOrigin, FolderOrigin, GitOrigin, IndexOrigin, subdirectory_fragment
from wheelproof.model.pins import Requirement
from wheelproof.model.sources import VIA_SOURCES, Sources, StatedSource
from wheelproof.model.text import without_login
from wheelproof.system.files import absolute

DEFAULT_INDEX = Option("--extra-index-url", via=(VIA_SOURCES,))  # whichever index pip is configured with


def index_option(written: str, folder: Path, *, is_flat: bool = False, is_main: bool = False) -> Option:
    """An index as the option line that names it. A path is relative to `folder`."""
    value = expand(written)
    if not re.match(r"\w\w+:|\$", value):
        value = str(absolute(value, folder))
    name = "--index-url" if is_main else "--extra-index-url"
    return Option("--find-links" if is_flat else name, value, written, via=(VIA_SOURCES,))


def direct_origin(url: str, folder: Path) -> ArchiveOrigin | GitOrigin | FolderOrigin:
    """What the URL of an archive, a repository or a project's folder names."""
    origin = with_tree_origin(Requirement("", origin=ArchiveOrigin(expand(url), url)), folder).origin
    assert not isinstance(origin, IndexOrigin)
    return origin


def direct_url(table: Table, folder: Path) -> str:
    """The `git`, `url` or `path` of a dependency, which uv and Poetry spell alike. Empty if it is from an index."""
    subdirectory = table.text("subdirectory")
    if repository := table.text("git"):
        revision = table.text("rev") or table.text("tag") or table.text("branch") or "HEAD"
        return repository_at(repository, revision, subdirectory).written
    if path := table.text("path") or table.text("file"):
        return absolute(path, folder).as_uri()
    return table.text("url") and table.text("url") + subdirectory_fragment(subdirectory)


def uv_indexes(settings: Table, folder: Path) -> tuple[Sources, dict[str, Option]]:
    """The indexes in `[tool.uv]` or uv.toml that serve all packages, and each index by its name."""
    named = {}
    general = []
    for table in settings.tables("index"):
        kind = {"is_flat": table.text("format") == "flat", "is_main": table.flag("default")}
        option = _with_login_from("UV_INDEX", table.text("name"), index_option(table.required("url"), folder, **kind))
        named[table.text("name")] = option
        if not table.flag("explicit"):
            general.append(option)
    general += [index_option(url, folder) for url in settings.texts("extra-index-url")]
    general += [index_option(url, folder, is_flat=True) for url in settings.texts("find-links")]
    if url := settings.text("index-url"):
        general.append(index_option(url, folder, is_main=True))
    preferred = [option for option in general if option.name != "--index-url"]
    if settings.text("index-strategy") not in ("", "first-index"):
        preferred = []
    return Sources(indexes=tuple(general), preferred=tuple(preferred)), named


def uv_sources(settings: Table, indexes: Mapping[str, Option], place: Place, folder: Path) -> Sources:
    """`[tool.uv.sources]`, but for the members of the workspace, which always come from their folders."""
    stated = []
    sources = settings.table("sources")
    for name in sources:
        for table in _one_or_more(sources, name):
            if "workspace" in table:
                continue
            extra = table.text("extra") and f"[{table.name('extra')}]"
            source = StatedSource(
                packages=canonicalize_name(name),
                origin=indexes.get(table.text("index")) if "index" in table else None,
                place=place,
                marker=normalised_marker(table.text("marker")) or None,
                only_for=extra or canonicalize_name(table.text("group")),
            )
            is_file_in_repository = "git" in table and "path" in table
            if not is_file_in_repository and (url := direct_url(table, folder)):
                source = replace(source, origin=direct_origin(url, folder))
            stated.append(source)
    return Sources((tuple(stated),))


def poetry_sources(settings: Table, place: Place, folder: Path) -> Sources:
    """The first primary source replaces the default index, unless that is listed too, as the source with no URL."""
    tables = settings.tables("source")
    has_main = any("url" not in table and table.text("priority") != "explicit" for table in tables)
    named = {"pypi": DEFAULT_INDEX}
    general = []
    for table in tables:
        if url := table.text("url"):
            is_primary = table.text("priority") in ("", "primary", "default") and not table.flag("secondary")
            option = index_option(url, folder, is_main=is_primary and not has_main)
            named[table.text("name").lower()] = option = _with_login_from(
                "POETRY_HTTP_BASIC", table.text("name"), option
            )
            has_main = has_main or is_primary
            if table.text("priority") != "explicit":
                general.append(option)
    stated = []
    for name, table in _poetry_dependencies(settings):
        source = StatedSource(canonicalize_name(name), None, place, constraint_marker(table) or None)
        if url := direct_url(table, folder):
            stated.append(replace(source, origin=direct_origin(url, folder)))
        elif index := table.text("source"):
            stated.append(replace(source, origin=named.get(index.lower())))
    return Sources((tuple(stated),), tuple(general))


def _poetry_dependencies(settings: Table) -> Iterator[tuple[str, Table]]:
    groups = settings.table("group")
    tables = [settings.table("dependencies"), settings.table("dev-dependencies")]
    for dependencies in (*tables, *(groups.table(name).table("dependencies") for name in groups)):
        for name in dependencies:
            for table in _one_or_more(dependencies, name):
                yield name, table


def pdm_sources(settings: Table, place: Place, folder: Path) -> Sources:
    """A source with no URL has it in the user's own configuration, which is not read."""
    stated = []
    general = []
    barred = []
    for table in settings.tables("source"):
        option = DEFAULT_INDEX if table.text("name") == "pypi" else None
        if url := table.text("url"):
            kind = {"is_flat": table.text("type") == "find_links", "is_main": table.text("name") == "pypi"}
            login = expand(table.text("username")), expand(table.text("password"))
            general.append(option := _with_login(index_option(url, folder, **kind), *login))
        stated += [StatedSource(pattern, option, place) for pattern in table.names("include_packages")]
        barred += [(pattern, option) for pattern in table.names("exclude_packages") if option]
    is_ordered = settings.table("resolution").flag("respect-source-order")
    return Sources((tuple(stated),), tuple(general), tuple(general) if is_ordered else (), tuple(barred))


def _one_or_more(table: Table, key: str) -> list[Table]:
    """A table, or each table of an array. A plain range of versions has none."""
    value = table.values[key]
    items = value if isinstance(value, list) else [value]
    return [Table(item, f"{table.prefix}{key}.") for item in items if isinstance(item, dict)]


def _with_login_from(prefix: str, index: str, option: Option) -> Option:
    """Add the login that the tool takes from variables such as UV_INDEX_NAME_PASSWORD."""
    stem = f"{prefix}_{re.sub('[^A-Z0-9]', '_', index.upper())}"
    return _with_login(option, os.environ.get(f"{stem}_USERNAME", ""), os.environ.get(f"{stem}_PASSWORD", ""))


def _with_login(option: Option, user: str, password: str) -> Option:
    if not user and not password:
        return option
    login = ":".join(quote(part, safe="") for part in filter(None, [user, password]))
    if not user:
        login = f":{login}"
    return replace(option, value=without_login(option.value).replace("://", f"://{login}@", 1))
