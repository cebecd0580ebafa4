"""How time and memory grow with the work, and how soon a limit refuses. These stay on loopback."""

import random
import resource
import statistics
import sys
import zipfile
from pathlib import Path

from measure import WHEELPROOF, Bench, Command

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from kit import Server, entry, wheel
from kit.binaries import compiled
from kit.packages import Package

_WHEEL_PLATFORMS = (
    "manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "musllinux_1_2_x86_64", "macosx_11_0_arm64",
    "macosx_10_13_x86_64", "win_amd64", "win32",
)  # fmt: skip


def _cold(bench: Bench, command: Command) -> tuple[float, float]:
    bench.fresh("cache")
    return bench.run_with_peak(command)


def _tenfold(bench: Bench, job: str, small: Command, large: Command, megabytes: int = 300) -> None:
    runs = [(_cold(bench, small), _cold(bench, large)) for _ in range(bench.slow_rounds)]
    few, many = (statistics.median(pair[side][0] for pair in runs) for side in (0, 1))
    peak = max(pair[1][1] for pair in runs)
    is_met = many / few <= 12 and peak < megabytes
    goal = f"12x, {megabytes} MB"
    bench.row(job, f"{many:.2f} s, {peak:.0f} MB", f"{few:.2f} s", f"{many / few:.1f}x the time", goal, is_met=is_met)


def _with_modules(count: int) -> list[Package]:
    files = {"big/__init__.py": ""}
    for number in range(count):
        package, position = divmod(number, 50)
        name = f"m{number}" if position else "__init__"
        files[f"big/p{package}/{name}.py"] = f"value = {number}\n"
    return [wheel("big", files=files, python=">=3.11")]


def _with_binaries(count: int) -> list[Package]:
    library = compiled()
    files = {f"big/libs/lib{number}.so.1": library for number in range(count)}
    return [wheel("big", files={"big/__init__.py": "", **files}, tag="py3-none-manylinux_2_17_x86_64", python=">=3.11")]


def _projects(count: int) -> list[Package]:
    return [wheel(f"p{number}", python=">=3.11") for number in range(count)]


def proving(bench: Bench) -> None:
    """`prove` on ten times the wheels, the modules and the binaries."""
    (bench.folder / "pyproject.toml").write_text("[tool.wheelproof]\npublish = false\n")  # these have no description
    for things, count, make in (
        ("wheels", 4, _projects),
        ("modules", 500, _with_modules),
        ("binaries", 100, _with_binaries),
    ):
        commands = []
        for size in (count, 10 * count):
            folder = bench.fresh(f"dist-{size}")
            for built in make(size):
                (folder / built.filename).write_bytes(built.content)
            commands.append([WHEELPROOF, "prove", folder, "--no-index"])
        small, large = commands
        _tenfold(bench, f"prove {10 * count:,} {things}; {count}", small, large, megabytes=400)
    (bench.folder / "pyproject.toml").unlink()


def growth(bench: Bench) -> None:
    with Server() as index:
        index.delay = 0.02
        entries = [entry(index.publish(wheel(f"p{n}", needs=[f"p{n // 2}"]))) for n in range(2000)]
        for count in (200, 2000):
            (bench.folder / f"{count}.txt").write_text("".join(entries[:count]))
        _tenfold(
            bench, "verify 2,000 pins; 200", *([WHEELPROOF, "verify", f"{n}.txt", "-i", index.url] for n in (200, 2000))
        )
    for count in (500, 5000):
        [built] = _with_modules(count)
        (bench.fresh(str(count)) / built.filename).write_bytes(built.content)
    _tenfold(
        bench,
        "test 5,000 modules; 500",
        *([WHEELPROOF, "test", str(n), "--engine=uv", "--no-index"] for n in (500, 5000)),
    )


def _publish_uv_lock(index: Server, count: int) -> str:
    """A uv.lock in which one package in five has a wheel for each Python and platform, with metadata by platform."""
    names = ", ".join(f'{{ name = "p{number}" }}' for number in range(count))
    text = 'version = 1\nrequires-python = ">=3.10"\n\n[[package]]\nname = "app"\nversion = "1"\n'
    text += f'source = {{ virtual = "." }}\ndependencies = [{names}]\n'
    for number in range(count):
        name = f"p{number}"
        needs = [f"p{number // 2}>=1", f"absent; extra == 'more{number % 9}'"]
        wheels = [wheel(name, needs=needs)]
        if number % 5 == 0:
            wheels = [
                wheel(name, needs=[*needs, f"absent; extra == '{platform}'"], tag=f"cp3{minor}-cp3{minor}-{platform}")
                for minor in range(10, 15)
                for platform in _WHEEL_PLATFORMS
            ]
        index.publish(*wheels)
        text += (
            f'\n[[package]]\nname = "{name}"\nversion = "1.0"\nsource = {{ registry = "{index.url}" }}\nwheels = [\n'
        )
        for built in wheels:
            text += f'  {{ url = "{index.file_url(built)}", hash = "sha256:{built.digest()}" }},\n'
        text += "]\n"
    return text


def _cpu_and_memory(bench: Bench, command: Command) -> tuple[float, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _, peak = _cold(bench, command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def many_targets(bench: Bench) -> None:
    with Server() as index:
        (bench.folder / "uv.lock").write_text(_publish_uv_lock(index, 350))
        one = [WHEELPROOF, "verify", "uv.lock", "-i", index.url, "--python=3.10", "--platform=linux"]
        twelve = [*one, "--python=3.11", "--python=3.12", "--python=3.13", "--platform=macos", "--platform=windows"]
        runs = [(_cpu_and_memory(bench, one), _cpu_and_memory(bench, twelve)) for _ in range(bench.slow_rounds)]
    few, many = (statistics.median(pair[side][0] for pair in runs) for side in (0, 1))
    peak = max(pair[1][1] for pair in runs)
    bench.row(
        "verify a uv.lock of 350 packages for 12 targets; 1",
        f"{many:.2f} s of CPU, {peak:.0f} MB",
        f"{few:.2f} s of CPU",
        f"{many / few:.1f}x the time",
        "2x, 300 MB",
        is_met=many / few <= 2 and peak < 300,
    )


def large_wheel(bench: Bench) -> None:
    built = wheel("big", files={"big/__init__.py": "", "big/weights": random.Random(0).randbytes(2**20) * 600})
    (bench.fresh("dist") / built.filename).write_bytes(built.content)
    seconds, peak = _cold(bench, [WHEELPROOF, "test", "dist", "--engine=uv", "--no-index"])
    bench.row(
        f"test a wheel of {len(built.content) // 2**20} MB",
        f"{seconds:.2f} s, {peak:.0f} MB",
        "",
        "",
        "200 MB",
        is_met=peak < 200,
    )


def start_up(bench: Bench) -> None:
    ours, bare = (
        statistics.median(bench.run(command) for _ in range(21))
        for command in ([WHEELPROOF, "--help"], [sys.executable, "-c", ""])
    )
    bench.row(
        "--help; a bare Python",
        f"{ours:.3f} s",
        f"{bare:.3f} s",
        f"{ours / bare:.1f}x the time",
        "8x",
        is_met=ours / bare <= 8,
    )


def limits(bench: Bench) -> None:
    folder = bench.fresh("limits")
    (folder / "big.txt").write_bytes(b"#\n" * (2**24 + 1))
    for depth in range(60):
        (folder / f"{depth}.txt").write_text(f"-r {depth + 1}.txt\n")
    wordy = wheel("wordy", files={"wordy-1.0.dist-info/METADATA": bytes(2**24 + 1)})
    for built in (wordy, wheel("many"), wheel("vast")):
        (folder / built.filename).write_bytes(built.content)
    with zipfile.ZipFile(folder / wheel("many").filename, "a") as archive:
        for number in range(500_000):
            archive.writestr(f"many/{number}", "")
    with zipfile.ZipFile(folder / wheel("vast").filename, "a") as archive:
        archive.writestr("vast/zeros", "")
        archive.getinfo("vast/zeros").file_size = 2**37
    (folder / "pin.txt").write_text(entry(wheel("oak")))
    with Server() as index:
        index.intercept = lambda request: request.raw(b"HTTP/1.1 200 OK\r\n\r\n", *[bytes(2**20)] * 300)
        cases = {
            "32 MB": ["verify", "big.txt"],
            "limit of 50": ["verify", "0.txt"],
            "256 MB": ["verify", "pin.txt"],
            "16 MB": ["test", wordy.filename],
            "500,000": ["test", wheel("many").filename],
            "64 GB": ["test", wheel("vast").filename],
        }
        capped = 'ulimit -v 1048576; "$@" 2>&1 | grep -qF "$0"'
        slowest = max(
            bench.run(["sh", "-c", capped, limit, WHEELPROOF, *words, "-i", index.url], cwd=folder)
            for limit, words in cases.items()
        )
    bench.row(f"the slowest of {len(cases)} refusals, in 1 GB", f"{slowest:.2f} s", "", "", "2 s", is_met=slowest <= 2)
