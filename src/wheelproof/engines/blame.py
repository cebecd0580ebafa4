"""Finding the sdist that made an engine fail, by building each one that it was given alone."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from wheelproof.engines.build_output import without_paths_in
from wheelproof.engines.engine import BuildFailed, EngineFailed
from wheelproof.engines.view import IndexView
from wheelproof.model.pins import Requirement

_MOST_REASONS = 3


def blame_sdist(
    view: IndexView, sdists: Mapping[str, Path], build: Callable[[IndexView, str, Path], object], scratch: Path
) -> None:
    """Raise BuildFailed for the first of these sdists, by package name, that does not build."""
    for name, sdist in sdists.items():
        alone = replace(view, asked=set())
        try:
            build(alone, name, sdist)
        except EngineFailed as failure:
            cause = without_paths_in(scratch, str(failure))
            raise BuildFailed(name, sdist.name, with_hidden_tools(cause, alone)) from None


def with_hidden_tools(failure: str, view: IndexView) -> str:
    """A build's failure, and why a build requirement had no file. The engine cannot say: it never saw them."""
    reasons = list(_reasons(view))
    return "\n".join([failure, *reasons[:_MOST_REASONS]])


def _reasons(view: IndexView) -> Iterator[str]:
    for name in sorted(view.asked):
        if not view.offered(name):
            yield from view.explain(Requirement(name))
