"""Timing whole processes, ours and a peer's in turn."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence[str | Path]
WHEELPROOF = Path(sys.executable).with_name("wheelproof")

# A child's peak memory starts from its parent's, so a small process stands between.
_SMALL_PARENT = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


@dataclass
class Bench:
    folder: Path
    rounds: int
    env: dict[str, str]
    missed: list[str] = field(default_factory=list)

    @property
    def slow_rounds(self) -> int:
        """For a job that takes tens of seconds."""
        return min(3, self.rounds)

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def run(self, *commands: Command, cwd: Path | None = None, exits: Sequence[int] = (0,), **env: str) -> float:
        """Seconds for the commands, one after another. A run that goes wrong must not count as a fast one."""
        started = time.perf_counter()
        for command in commands:
            with tempfile.TemporaryFile() as log:
                child = subprocess.run(command, cwd=cwd or self.folder, env=self.env | env, stdout=log, stderr=log)
                if child.returncode not in exits:
                    log.seek(0)
                    sys.exit(f"{command} exited with {child.returncode}:\n{log.read().decode()[-3000:]}")
        return time.perf_counter() - started

    def run_with_peak(self, command: Command, exits: Sequence[int] = (0,)) -> tuple[float, float]:
        """Seconds for a command, and megabytes for its largest process."""
        seconds = self.run([sys.executable, "-S", "-c", _SMALL_PARENT, "peak", *command], exits=exits)
        return seconds, int((self.folder / "peak").read_text()) / 1024

    def compare(
        self, job: str, ours: Callable[[], float], peer: Callable[[], float], goal: float, peer_rounds: int = 0
    ) -> None:
        """`goal` is the least that the peer's median over ours may be. A slow peer can have fewer rounds."""
        own, theirs = [], []
        for number in range(self.rounds):
            own.append(ours())
            if number < (peer_rounds or self.rounds):
                theirs.append(peer())
        first = statistics.median(own)
        second = statistics.median(theirs)
        self.row(
            job,
            f"{first:.2f} s",
            f"{second:.2f} s",
            f"{second / first:.2f}x",
            f"{goal:.3g}x",
            is_met=second / first >= goal,
        )

    def row(self, job: str, ours: str, peer: str, ratio: str, goal: str, *, is_met: bool) -> None:
        if not is_met:
            self.missed.append(job)
            goal += ", missed"
        print(f"| {job} | {ours} | {peer} | {ratio} | {goal} |", flush=True)
