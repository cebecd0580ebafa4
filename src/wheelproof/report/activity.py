"""What is under way, told through the log, so that one line can show the work of many threads."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def under_way(task: str) -> Iterator[None]:
    """Log the start and the end of a task that runs beside others."""
    _log.info("checking %s", task, extra={"task_started": task})
    try:
        yield
    finally:
        _log.info("checked %s", task, extra={"task_ended": task})


@dataclass
class Activity:
    """Follows the log. A handler's lock keeps the threads apart."""

    running: list[str] = field(default_factory=list)
    ended: int = 0
    latest: str = ""

    def follow(self, record: logging.LogRecord) -> None:
        if task := getattr(record, "task_started", None):
            self.running.append(task)
        elif task := getattr(record, "task_ended", None):
            self._end(task)
        else:
            self.latest = " ".join(record.getMessage().split())

    def _end(self, task: str) -> None:
        if task in self.running:
            self.running.remove(task)
            self.ended += 1

    def __str__(self) -> str:
        if not self.running:
            return self.latest
        total = self.ended + len(self.running)
        tasks = ", ".join(dict.fromkeys(self.running))
        summary = f"{self.ended}/{total} {tasks}"
        if self.latest:
            return f"{summary} | {self.latest}"
        return summary
