"""Asking a project's build backend for its metadata."""

import os

import pytest
from kit import wheel
from kit.packages import source_tree

from wheelproof.pipeline.session import opened
from wheelproof.project.settings import Settings
from wheelproof.resolver.protocol import ResolverFailed
from wheelproof.resolver.view import IndexView

METADATA_HOOK = """
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    import pathlib
    info = pathlib.Path(folder, "app-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: app\\nVersion: 1.0\\nRequires-Dist: elm\\n")
    return info.name
"""


@pytest.fixture
def ask(index, project, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith("PIP_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)

    def metadata(backend="", engine="uv"):
        tree = source_tree(wheel("app", needs=["oak"]), build_needs=["tool"])
        tree["own_backend.py"] += backend
        for name, content in tree.items():
            project.write(name, content)
        settings = Settings(root=project.root, index_url=index.url, cache_dir=project.cache, engine=engine)
        with opened("lock", settings) as session:
            view = IndexView(session.indexes.pool(), session.host.target(session.host.python))
            return session.resolvers.project_metadata(view, project.root)

    return metadata


def test_the_hook_is_asked_first(index, ask, engine):
    index.publish(wheel("tool"))
    metadata = ask(METADATA_HOOK, engine)
    assert (metadata.name, metadata.requires, metadata.is_dynamic) == ("app", ("elm",), False)


def test_a_backend_without_the_hook_builds_a_wheel(index, ask):
    index.publish(wheel("tool"))
    assert ask().requires == ("oak",)


def test_a_failing_backend_is_quoted(index, ask):
    index.publish(wheel("tool"))
    with pytest.raises(ResolverFailed, match="no compiler"):
        ask("raise RuntimeError('no compiler')")


def test_an_absent_build_requirement_is_named(ask):
    with pytest.raises(ResolverFailed, match="tool"):
        ask()
