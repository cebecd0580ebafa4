"""The Pythons that `fetch-python` adds to this machine's."""

from wheelproof.model.errors import Unavailable
from wheelproof.model.targets import Python
from wheelproof.system.interpreters import Interpreter, fetch_python
from wheelproof.system.threads import Once
from wheelproof.trials.context import TrialContext


class FetchedPythons:
    """Fetches each Python once. A failure is kept in `outages`, so that other claims go on with the Pythons at hand."""

    def __init__(self, context: TrialContext) -> None:
        self._context = context
        self._once = Once()
        self.outages: dict[Python, str] = {}

    def interpreter(self, python: Python) -> Interpreter | None:
        if not self._context.settings.fetch_python:
            return None
        return self._once(python, lambda: self._fetch(python))

    def _fetch(self, python: Python) -> Interpreter | None:
        context = self._context
        folder = context.indexes.client.cache.root / "pythons"
        try:
            return fetch_python(python, folder, context.runner, context.project.host, offline=context.settings.offline)
        except Unavailable as outage:
            self.outages[python] = str(outage)
            return None
