"""The settings as typed keyword arguments. scripts/generate_options.py writes this file."""

from collections.abc import Sequence
from datetime import date
from typing import Literal, TypedDict

from wheelproof.commands.arguments import Paths, StrPath, Words


class Options(TypedDict, total=False):
    """Each overrides the setting of the same name, as a flag does."""

    python: Words
    platforms: Words
    strict: bool
    ignore: Sequence[dict[str, str]]
    index_url: str
    extra_index_url: Paths
    find_links: Paths
    no_index: bool
    sources: dict[str, StrPath]
    absent_on_403: Paths
    offline: bool
    timeout: float
    cache_dir: StrPath
    jobs: int
    requirements_dir: StrPath
    lock_dir: StrPath
    lock_name: str
    locks: dict[str, dict[str, Paths]]
    engine: Literal["auto", "pip-tools", "uv"]
    extras: Words
    all_extras: bool
    pre: bool
    exclude_newer: str | date
    constraints: Paths
    only_binary: Words
    no_binary: Words
    overrides: Words
    exclude: Words
    strip_extras: bool
    lock_build: bool
    exclude_inputs: Words
    deep: bool
    audit: bool
    min_age: str | date
    against: StrPath
    max_size: str | int
    auditwheel: bool
    import_timeout: float
    fork: bool
    test_timeout: float
    api_modules: Words
    api_modules_file: str
    skip: Sequence[dict[str, str]]
    commands: Sequence[Words]
    tests: Paths
    test_groups: Words
    test_extras: Words
    pytest_args: Sequence[str]
    publish: bool
    max_extra_size: str | int
    script_timeout: float
    fetch_python: bool
