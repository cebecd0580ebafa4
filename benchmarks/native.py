"""Compare the checks of native code with `auditwheel show` and abi3audit, on published wheels and on faulty copies.

    python benchmarks/native.py FOLDER

Wheels are downloaded with pip into FOLDER, and the two tools are installed there. Both are kept for the next run.
Needs x86-64 Linux. Exits with 1 if wheelproof fails a published wheel, or passes one that another tool fails.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from wheelproof.analysis.native.findings import native_findings
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel

PROJECTS = ("numpy", "scipy", "cryptography", "pillow", "lxml", "pyzmq")
PLATFORMS = {
    "linux": [f"manylinux_2_{minor}_x86_64" for minor in (34, 28, 27, 17)],
    "musl": ["musllinux_1_2_x86_64"],
    "macos": ["macosx_14_0_arm64"],
    "windows": ["win_amd64"],
}
RETAGS = {
    "linux": [*(f"manylinux_2_{minor}_x86_64" for minor in (12, 17, 24, 28, 34)), "musllinux_1_2_x86_64"],
    "musl": ["manylinux_2_34_x86_64"],
}
EXTENSION = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$|(\.cp\d+-\w+)?\.pyd$")


class Verdict(NamedTuple):
    comparison: str
    wheel: str
    ours: bool  # whether it is faulty
    theirs: bool


def download(folder: Path, system: str) -> list[Path]:
    target = folder / system
    if not target.exists():
        platforms = [f"--platform={platform}" for platform in PLATFORMS[system]]
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.12", f"--dest={target}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, *platforms, *PROJECTS], check=True)
    return sorted(target.glob("*.whl"))


def install_tools(folder: Path) -> Path:
    programs = folder / "tools" / "bin"
    if not (programs / "abi3audit").exists():
        subprocess.run([sys.executable, "-m", "venv", folder / "tools"], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", "abi3audit", "auditwheel"], check=True)
    return programs


def is_faulty(wheel: Path, *, naming: str = "") -> bool:
    findings = native_findings(open_archive(read_wheel(wheel)))
    return any(finding.severity == "error" and re.search(naming, finding.message) for finding in findings)


def copy_of(wheel: Path, folder: Path, tag: str, rename: Callable[[str], str | None]) -> Path:
    """A copy under another tag, with the files that `rename` keeps and with minimal metadata."""
    name, version = wheel.name.split("-")[:2]
    info = f"{name}-{version}.dist-info"
    path = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(path, "w") as copy:
        for member in source.namelist():
            if not member.startswith(info) and not member.endswith((".py", "/")) and (kept := rename(member)):
                copy.writestr(kept, source.read(member))
        copy.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        copy.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        copy.writestr(f"{info}/RECORD", "".join(f"{member},,\n" for member in [*copy.namelist(), f"{info}/RECORD"]))
    return path


def audited_tag(tools: Path, wheel: Path) -> str:
    shown = subprocess.run([tools / "auditwheel", "show", wheel], capture_output=True, text=True, check=False)
    match = re.search(r'platform\s+tag:\s+"(\w+)"', shown.stdout)
    if not match:
        sys.exit(f"auditwheel gave no verdict on {wheel.name}: {shown.stderr[-500:]}")
    return match[1]


def exceeds(audited: str, claimed: str) -> bool:
    family, *version = audited.split("_")[:3]
    claimed_family, *claimed_version = claimed.split("_")[:3]
    return family != claimed_family or list(map(int, version)) > list(map(int, claimed_version))


def against_auditwheel(tools: Path, wheel: Path, system: str, scratch: Path) -> Iterator[Verdict]:
    """auditwheel names the oldest tag that fits, so one run of it judges every retagged copy."""
    audited = audited_tag(tools, wheel)
    python, abi, platforms = wheel.stem.split("-")[-3:]
    own = [platform for platform in platforms.split(".") if re.match(r"\w+linux_\d", platform)]
    yield Verdict("auditwheel, published", wheel.name, is_faulty(wheel), any(exceeds(audited, tag) for tag in own))
    for platform in RETAGS[system]:
        copy = copy_of(wheel, scratch, f"{python}-{abi}-{platform}", lambda member: member)
        yield Verdict("auditwheel, retagged", copy.name, is_faulty(copy), exceeds(audited, platform))
        copy.unlink()
    if wheel.name.startswith(("pillow", "pyzmq")):
        copy = copy_of(wheel, scratch, f"{python}-{abi}-{own[0]}", without_bundled)
        theirs = exceeds(audited_tag(tools, copy), own[0])
        yield Verdict("auditwheel, libraries removed", copy.name, is_faulty(copy), theirs)


def without_bundled(member: str) -> str | None:
    if ".libs/" in member:
        return None
    return member


def abi3audit_fails(tools: Path, wheel: Path) -> bool:
    shown = subprocess.run([tools / "abi3audit", "--report", wheel], capture_output=True, text=True, check=False)
    [report] = json.loads(shown.stdout)["specs"].values()
    results = [entry["result"] for entry in report["wheel"]]
    if not results:
        sys.exit(f"abi3audit found no extension in {wheel.name}")
    return not all(result["is_abi3"] and result["is_abi3_baseline_compatible"] for result in results)


def against_abi3audit(tools: Path, wheel: Path, scratch: Path) -> Iterator[Verdict]:
    """The copy has the wheel's smallest extension, and claims the stable ABI of Python 3.7."""
    if "-abi3-" in wheel.name:
        yield Verdict("abi3audit, published", wheel.name, is_faulty(wheel), abi3audit_fails(tools, wheel))
    with zipfile.ZipFile(wheel) as opened:
        extensions = [entry for entry in opened.infolist() if EXTENSION.search(entry.filename)]
    smallest = min(extensions, key=lambda entry: entry.file_size).filename
    suffix = ".pyd" if smallest.endswith(".pyd") else ".abi3.so"
    names = {smallest: EXTENSION.sub(suffix, smallest)}
    copy = copy_of(wheel, scratch, f"cp37-abi3-{wheel.stem.split('-')[-1]}", names.get)
    ours = is_faulty(copy, naming="is tagged cp37-abi3")
    yield Verdict("abi3audit, retagged", copy.name, ours, abi3audit_fails(tools, copy))


def verdicts(folder: Path) -> Iterator[Verdict]:
    tools = install_tools(folder)
    for system in PLATFORMS:
        for wheel in download(folder, system):
            scratch = Path(tempfile.mkdtemp(dir=folder))
            if system in RETAGS:
                yield from against_auditwheel(tools, wheel, system, scratch)
            else:
                yield Verdict("taken as sound, published", wheel.name, is_faulty(wheel), theirs=False)
            yield from against_abi3audit(tools, wheel, scratch)
            shutil.rmtree(scratch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    outcomes = {(False, False): "both pass", (True, True): "both fail", (True, False): "only wheelproof fails"}
    counts: Counter[tuple[str, str]] = Counter()
    status = 0
    for verdict in verdicts(parser.parse_args().folder.resolve()):
        outcome = outcomes.get((verdict.ours, verdict.theirs), "only the other tool fails")
        counts[verdict.comparison, outcome] += 1
        print(f"{verdict.comparison}: {verdict.wheel}: {outcome}", flush=True)
        if verdict.ours != verdict.theirs and (verdict.theirs or verdict.comparison.endswith("published")):
            status = 1
    for (comparison, outcome), count in sorted(counts.items()):
        print(f"{count:4} {comparison}: {outcome}")
    return status


if __name__ == "__main__":
    sys.exit(main())
