"""Starting the probe. Its one argument is a file with the plan, in marshal's format."""

from __future__ import annotations

import marshal
import os
import sys

from wheelproof.trials.guest.probe.forking import descend
from wheelproof.trials.guest.probe.network import NETWORK_EVENTS, guard_network
from wheelproof.trials.guest.probe.recording import current, plan, real_exit, real_open
from wheelproof.trials.guest.probe.watching import attempt, exit_if_known_to_hang, known_hangs, traced_exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec":
        if known_hangs and current:
            exit_if_known_to_hang(arguments[0])
    elif event in NETWORK_EVENTS:
        guard_network(event, arguments, sys._getframe(1))


def main() -> None:
    with open(sys.argv.pop(), "rb") as stream:
        plan.update(marshal.load(stream))
    silence = real_open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    if sys.platform != "win32":
        import resource
        import select

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        plan["select"] = select.select
    sys.modules.pop("__future__", None)
    os._exit = traced_exit
    sys.addaudithook(audit)
    if plan["fork"]:
        descend(plan["tasks"])
    else:
        attempt(plan["tasks"][0])
    real_exit(0)  # without waiting for threads that a module has started


if __name__ == "__main__":
    main()
