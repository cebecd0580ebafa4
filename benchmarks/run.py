"""Run wheelproof and its peers in turn on the same work, and print medians and ratios as a Markdown table.

Needs Linux, the development environment for Python 3.11, and Pythons 3.10 to 3.13. Exits with 1 if a goal is missed.
"""

import argparse
import compileall
import os
import sys
import tempfile
from pathlib import Path

import peers
import scale
from measure import Bench

HERE = Path(__file__).resolve().parent
JOBS = {
    "verify": lambda bench, given: peers.verifying(bench, given.lock.resolve(), given.input.resolve()),
    "lock": lambda bench, given: peers.locking(bench, given.input.resolve()),
    "pip-compile": lambda bench, given: peers.pip_compiling(bench, given.input.resolve()),
    "test": lambda bench, given: [peers.testing(bench, "pygments", 5), peers.testing(bench, "networkx", 8)],
    "prove": lambda bench, given: peers.proving(bench),
    "large": lambda bench, given: [peers.proving_large(bench, name) for name in ("fastapi", "django", "celery")],
    "names": lambda bench, given: [peers.naming(bench, name) for name in ("requests", "django")],
    "scale": lambda bench, given: [job(bench) for job in (scale.growth, scale.many_targets, scale.large_wheel)],
    "prove-scale": lambda bench, given: scale.proving(bench),
    "limits": lambda bench, given: [job(bench) for job in (scale.start_up, scale.limits)],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--lock", type=Path, default=HERE.parent / "wheel_test/dev_lock_3_11.txt", help="for Python 3.11"
    )
    parser.add_argument("--input", type=Path, default=HERE / "sample.in")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", action="append", choices=JOBS)
    parser.add_argument("--index-url", help="for every tool; by default each uses its built-in one")
    given = parser.parse_args()
    # An installer compiles the source, but an editable install leaves that to a run, which may be told not to.
    compileall.compile_dir(HERE.parent / "src", quiet=1)
    # pip.conf would give pip and wheelproof indexes that uv never sees.
    env = {k: v for k, v in os.environ.items() if k == "PIP_CERT" or not k.startswith(("PIP_", "UV_", "WHEELPROOF_"))}
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_PYTHON_DOWNLOADS": "never"}
    env |= dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX") if given.index_url else (), given.index_url)
    with tempfile.TemporaryDirectory() as folder:
        env |= {"WHEELPROOF_CACHE_DIR": f"{folder}/cache", "UV_CACHE_DIR": f"{folder}/uv-cache"}
        bench = Bench(Path(folder), given.rounds, env)
        print("| Job; peer | wheelproof | Peer | Ratio | Goal |\n|---|---|---|---|---|")
        for name in given.only or JOBS:
            JOBS[name](bench, given)
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
