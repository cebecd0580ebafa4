"""Prove published releases, and count false alarms and catches.

releases_healthy.txt has popular releases. Each of their findings is printed, to be judged by hand.
releases_broken.txt has releases that a public report says fail on a call. One is caught if a finding has the report's
word, and the fixed release has no such finding. This asks the real index, and runs the code of those releases.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measure import WHEELPROOF

AS_OF = "2026-12-25"  # dependencies are resolved as of this day, so that verdicts stay put
LONGEST = 300  # seconds for one release

Finding = dict[str, Any]


def rows(name: str) -> Iterator[list[str]]:
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            yield line.split(" | ")


def prove(folder: Path, name: str, version: str) -> list[Finding] | None:
    """None if it did not finish. A report is kept beside its wheel, and is used again unless it is deleted."""
    folder = folder / f"{name}-{version}"
    report = folder / "report.json"
    if not report.exists():
        flags = ["--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--dest", folder]
        if not any(folder.glob("*.whl")):
            subprocess.run([sys.executable, "-m", "pip", "download", *flags, f"{name}=={version}"], check=True)
        started = time.monotonic()
        command = [WHEELPROOF, "prove", ".", "--exclude-newer", AS_OF, "--json", report.name]
        subprocess.run(["timeout", str(LONGEST), *command], cwd=folder, capture_output=True, check=False)
        print(f"{name} {version}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    return json.loads(report.read_bytes())["findings"] if report.exists() else None


def healthy(folder: Path) -> None:
    for name, version in rows("releases_healthy.txt"):
        findings = prove(folder, name, version)
        print(f"{name} {version}: {'not finished' if findings is None else f'{len(findings)} findings'}", flush=True)
        for each in findings or ():
            print(f"  {each['file']}:{each['line']}: {each['severity']}[{each['code']}] {each['message']}", flush=True)


def broken(folder: Path) -> None:
    def naming(word: str, name: str, version: str) -> dict[str, str]:
        findings = prove(folder, name, version) or ()
        return {each["code"]: each["severity"] for each in findings if word in each["message"]}

    for name, version, fixed, word, *_ in rows("releases_broken.txt"):
        found = naming(word, name, version)
        kept = naming(word, name, fixed) if found and fixed != "-" else {}
        caught = [f"{severity}[{code}]" for code, severity in found.items() if code not in kept]
        print(f"{name} {version}: {', '.join(caught) or 'missed'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=["healthy", "broken"])
    parser.add_argument("folder", type=Path, help="keeps the wheels and the reports")
    given = parser.parse_args()
    (healthy if given.which == "healthy" else broken)(given.folder.resolve())


if __name__ == "__main__":
    main()
