"""Starting the command by forking a process that has already imported it.

Importing is most of the time that a short run takes, and twice that under coverage. Each run still gets a process of
its own, with its own arguments, variables, folder and streams.
"""

import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

CAN_FORK = sys.platform == "linux"
_DEADLINE = 180
_one_at_a_time = threading.Lock()


@cache
def _launcher():
    return subprocess.Popen([sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def launch(arguments, folder, variables):
    """Run `wheelproof ARGUMENTS`. Returns its exit status, standard output and standard error."""
    with tempfile.TemporaryDirectory() as scratch, _one_at_a_time:
        streams = [os.devnull, f"{scratch}/out", f"{scratch}/err"]
        request = {"arguments": arguments, "folder": folder, "variables": variables, "streams": streams}
        print(json.dumps(request, default=os.fspath), file=_launcher().stdin, flush=True)
        status = int(_launcher().stdout.readline())
        return status, Path(streams[1]).read_bytes(), Path(streams[2]).read_bytes()


def _serve():
    """Answer requests until there are no more. Returns in each forked process, with that process's request."""
    for line in sys.stdin:
        if pid := os.fork():
            _, status = os.waitpid(pid, 0)
            print(os.waitstatus_to_exitcode(status), flush=True)
        else:
            return json.loads(line)
    sys.exit()


def _become(request):
    signal.alarm(_DEADLINE)
    for descriptor, path in enumerate(request["streams"]):
        opened = os.open(path, os.O_RDWR | os.O_CREAT)
        os.dup2(opened, descriptor)
        os.close(opened)
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["variables"])
    os.environ.pop("COVERAGE_PROCESS_CONFIG", None)  # this process is measured already, and pip need not be
    tempfile.tempdir = None
    sys.argv = ["wheelproof", *request["arguments"]]


def _skip_teardown(statuses):
    """The last exit handler. Freeing every object would copy all the pages that were inherited."""
    if statuses:
        os._exit(*statuses)


if __name__ == "__main__":
    import atexit
    import gc

    statuses = []
    atexit.register(_skip_teardown, statuses)

    import wheelproof.cli

    for module in pkgutil.walk_packages(wheelproof.__path__, "wheelproof."):
        if ".guest" not in module.name:
            importlib.import_module(module.name)
    gc.freeze()
    _become(_serve())
    try:
        wheelproof.cli.main()
    except SystemExit as ending:
        statuses.append(ending.code)
        raise
