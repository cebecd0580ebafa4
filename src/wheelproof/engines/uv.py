"""uv to resolve, for any target and with no interpreter for it, and to install."""

import re
from pathlib import Path

from wheelproof.engines.engine import DEADLINE, EngineFailed, Resolution, loopback_environment, require_finished
from wheelproof.model.errors import Unavailable
from wheelproof.model.host import Host
from wheelproof.model.targets import Platform
from wheelproof.system.excerpts import last_lines
from wheelproof.system.process import Runner

_GLIBC_MINORS = (17, 28, *range(31, 41))


class Uv:
    name = "uv"

    def __init__(self, runner: Runner, host: Host) -> None:
        self._host = host
        self._runner = runner

    def resolve(self, job: Resolution) -> None:
        platform = job.target.platform
        arguments: list[str | Path] = [
            "compile", "--no-header", "--python", job.interpreter, "--python-version", job.target.python.full_version,
            *_platform_flags(platform, self._host), *(["--prerelease=allow"] if job.pre else []),
            *(["--resolution=lowest-direct"] if job.lowest else []),
            "--constraints", job.constraints.name, "--output-file", job.pins.name, job.requirements.name,
        ]  # fmt: skip
        macos = {"MACOSX_DEPLOYMENT_TARGET": "{}.{}".format(*platform.version)} if platform.family == "macosx" else {}
        self._pip(arguments, job.index_url, macos, job.folder)

    def install(self, python: Path, requirements: Path, index_url: str | None) -> None:
        arguments: list[str | Path] = ["install", "--python", python, "--no-deps", "--require-hashes", "-r"]
        # A path would be split at its spaces.
        self._pip([*arguments, requirements.name], index_url, {}, requirements.parent)

    def build_options(self, index_url: str) -> tuple[str, dict[str, str]]:
        return "uv", self._environment(index_url)

    def _environment(self, index_url: str | None) -> dict[str, str]:
        return {
            **loopback_environment(),
            **({"UV_DEFAULT_INDEX": index_url} if index_url else {"UV_OFFLINE": "1"}),
            "UV_CACHE_DIR": str(self._runner.scratch() / "uv"),
            "UV_HTTP_RETRIES": "0",
            "UV_HTTP_TIMEOUT": str(DEADLINE),  # the gateway keeps the real deadlines
            "UV_NO_CONFIG": "1",
            "UV_NO_WRAP": "1",
            "UV_PYTHON_DOWNLOADS": "never",
        }

    def _pip(self, arguments: list[str | Path], index_url: str | None, env: dict[str, str], cwd: Path) -> None:
        import uv

        env = {**env, **self._environment(index_url)}
        try:
            program = uv.find_uv_bin()
        except FileNotFoundError:
            raise Unavailable("the uv program is missing from wheelproof's environment: reinstall it") from None
        finished = self._runner.run([program, "pip", *arguments, "--quiet"], timeout=DEADLINE, env=env, cwd=cwd)
        require_finished("uv", finished)
        if finished.status:
            said = re.sub(r"(?m)^[\s\u00d7\u2500-\u25ff]*(error: |cause: |Caused by: )?", "", finished.stderr)
            said = re.sub(r"(?m)^(No solution found when resolving dependencies|hint: |warning: ).*", "", said)
            raise EngineFailed(last_lines(said, 6))


def _platform_flags(platform: Platform, host: Host) -> list[str]:
    if platform.sys_platform != "linux" or platform.machine in ("x86_64", "aarch64"):
        return ["--python-platform", _triple(platform)]
    if not host.can_run(platform):
        raise Unavailable(f"uv cannot resolve for {platform} from here: lock on such a machine")
    return []


def _triple(platform: Platform) -> str:
    """The nearest platform that uv knows. It may accept more than ours, since the gateway lists only what fits."""
    machine = {"AMD64": "x86_64", "ARM64": "aarch64", "arm64": "aarch64", "x86": "i686"}.get(platform.machine)
    if platform.family == "win":
        return f"{machine}-pc-windows-msvc"
    if platform.family == "macosx":
        return f"{machine or platform.machine}-apple-darwin"
    if platform.family == "musllinux":
        return f"{platform.machine}-unknown-linux-musl"
    minor = next((minor for minor in _GLIBC_MINORS if minor >= platform.version[1]), _GLIBC_MINORS[-1])
    return f"{platform.machine}-manylinux_2_{minor}"
