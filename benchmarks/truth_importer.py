"""Import a wheel's modules, and log what became of each. This runs on the Python under test, from 3.8.

Usage: python -I truth_importer.py JOB.json

One process serves a whole wheel. A failed import is undone, so that the next module fails as it would in a new process.
"""

import importlib
import json
import os
import sys
import traceback
import warnings


def is_under(path, folder):
    return os.path.normcase(os.path.abspath(path)).startswith(os.path.normcase(os.path.abspath(folder)) + os.sep)


def describe(error, job):
    frames = traceback.extract_tb(error.__traceback__)
    on_disk = [frame for frame in frames if not frame.filename.startswith("<")]
    own = [frame for frame in on_disk if is_under(frame.filename, job["site"])]
    last_own = on_disk.index(own[-1]) if own else 0
    place = ""
    if own:
        place = f"{os.path.relpath(own[-1].filename, job['site']).replace(os.sep, '/')}:{own[-1].lineno}"
    return {
        "kind": type(error).__name__,
        "message": str(error),
        "module": error.name if isinstance(error, ImportError) else None,
        "place": place,
        "in_dependency": any(is_under(frame.filename, job["dependencies"]) for frame in on_disk[last_own:]),
        "in_standard_library": bool(own) and own[-1] is not on_disk[-1],
    }


def forget(names, job):
    for name in names:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if name.partition(".")[0] in job["tops"] or (file and is_under(file, job["dependencies"])):
            del sys.modules[name]
            parent, _, child = name.rpartition(".")
            getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)


def attempt(module, job):
    before = set(sys.modules)
    try:
        importlib.import_module(module)
    except BaseException as error:
        forget(set(sys.modules) - before, job)
        return describe(error, job)
    return None


def main(job_path):
    with open(job_path, encoding="utf-8") as file:
        job = json.load(file)
    warnings.simplefilter("ignore")
    sys.modules["_wmi"] = None  # it crashes under Wine
    sys.argv[1:] = []
    sys.path[:] = [folder for folder in sys.path if "site-packages" not in folder]
    sys.meta_path[:] = [finder for finder in sys.meta_path if "distutils" not in type(finder).__module__]
    sys.path.extend([os.path.abspath(job["site"]), os.path.abspath(job["dependencies"])])
    failures = {}
    with open(job["log"], "a", encoding="utf-8") as log:
        for module in job["modules"]:
            failures[module] = failures.get(module.rpartition(".")[0]) or attempt(module, job)
            print(json.dumps([module, failures[module]]), file=log, flush=True)
    os._exit(0)  # a module may have left a thread running


if __name__ == "__main__":
    main(sys.argv[1])
