"""uv to resolve, for any target and with no interpreter for it, and to install."""

import re
import sys
from pathlib import Path

from wheelproof.model.errors import Unavailable
from wheelproof.model.targets import Host, Platform
from wheelproof.resolver.protocol import DEADLINE, ResolveJob, ResolverFailed, loopback_environment, require_finished
from wheelproof.system.interpreters import find_uv
from wheelproof.system.process import Runner
from wheelproof.system.secrets import last_lines

_GLIBC_MINORS = (17, 28, *range(31, 41))  # those that uv has a platform for
_MACHINES = {"AMD64": "x86_64", "ARM64": "aarch64", "arm64": "aarch64", "x86": "i686"}
_DECORATION = r"(?m)^[\s\u00d7\u2500-\u25ff]*(error: |cause: |Caused by: )?"
_NOISE = r"(?m)^(No solution found when resolving dependencies|hint: |warning: ).*"


class Uv:
    name = "uv"

    def __init__(self, runner: Runner, host: Host) -> None:
        self._host = host
        self._runner = runner

    def resolve(self, job: ResolveJob) -> None:
        self._compile(job)

    def prepare(self, job: ResolveJob) -> None:
        self._compile(job, "--no-deps")

    def _compile(self, job: ResolveJob, *flags: str) -> None:
        platform = job.target.platform
        arguments: list[str | Path] = ["compile", "--no-header", *flags]
        arguments += ["--python", job.interpreter]
        arguments += ["--python-version", job.target.python.full_version]
        arguments += _platform_flags(platform, self._host)
        if job.pre:
            arguments.append("--prerelease=allow")
        if job.lowest:
            arguments.append("--resolution=lowest-direct")
        arguments += ["--constraints", job.constraints.name]
        if job.build_constraints.exists():
            arguments += ["--build-constraints", job.build_constraints.name]
        if job.overrides.exists():
            arguments += ["--overrides", job.overrides.name]
        arguments += ["--output-file", job.pins.name]
        arguments.append(job.requirements.name)

        env = self._environment(job.index_url)
        if platform.family == "macosx":
            major, minor = platform.version
            env["MACOSX_DEPLOYMENT_TARGET"] = f"{major}.{minor}"
        self._pip(arguments, env=env, cwd=job.folder)

    def install(self, python: Path, requirements: Path, index_url: str | None) -> None:
        arguments: list[str | Path] = ["install", "--python", python, "--no-deps", "--require-hashes"]
        arguments += ["-r", requirements.name]  # a path would be split at its spaces
        self._pip(arguments, env=self._environment(index_url), cwd=requirements.parent)

    def create_environment(self, folder: Path, interpreter: str) -> Path:
        """Make an empty venv, and return its Python."""
        command: list[str | Path] = [find_uv(), "venv", "--quiet", "--no-project", "--python", interpreter, folder]
        finished = self._runner.run(command, timeout=DEADLINE, env=self._environment(None))
        require_finished("uv", finished)
        if finished.status:
            raise Unavailable(f"uv could not make an environment: {last_lines(finished.stderr, 2)}")
        if sys.platform == "win32":
            return folder / "Scripts" / "python.exe"
        return folder / "bin" / "python"

    def install_requirements(self, python: Path, requirements: Path, index_url: str) -> None:
        """Install what a file asks for, with its dependencies."""
        arguments: list[str | Path] = ["install", "--python", python, "-r", requirements.name]
        self._pip(arguments, env=self._environment(index_url), cwd=requirements.parent)

    def build_environment(self, index_url: str) -> dict[str, str]:
        """The variables with which `build_command` gets its tools from this index."""
        return self._environment(index_url)

    def build_command(self, python: str) -> list[str | Path]:
        """The start of a command that builds as pip would: through the backend, and with no `tool.uv.sources`."""
        return [find_uv(), "build", "--no-config", "--no-sources", "--force-pep517", "--python", python]

    def _environment(self, index_url: str | None) -> dict[str, str]:
        env = {
            **loopback_environment(),
            "UV_CACHE_DIR": str(self._runner.scratch() / "uv"),
            "UV_HTTP_RETRIES": "0",
            "UV_HTTP_TIMEOUT": str(DEADLINE),  # the index proxy keeps the real deadlines
            "UV_NO_CONFIG": "1",
            "UV_NO_WRAP": "1",
            "UV_PYTHON_DOWNLOADS": "never",
        }
        if index_url:
            env["UV_DEFAULT_INDEX"] = index_url
        else:
            env["UV_OFFLINE"] = "1"
        return env

    def _pip(self, arguments: list[str | Path], *, env: dict[str, str], cwd: Path) -> None:
        """Run `uv pip`, and raise ResolverFailed with its explanation if it fails."""
        command = [find_uv(), "pip", *arguments, "--quiet"]
        finished = self._runner.run(command, timeout=DEADLINE, env=env, cwd=cwd)
        require_finished("uv", finished)
        if finished.status:
            plain = re.sub(_DECORATION, "", finished.stderr)
            explanation = re.sub(_NOISE, "", plain)
            raise ResolverFailed(last_lines(explanation, 6))


def _platform_flags(platform: Platform, host: Host) -> list[str]:
    if platform.sys_platform != "linux" or platform.machine in ("x86_64", "aarch64"):
        return ["--python-platform", _triple(platform)]
    if not host.can_run(platform):
        raise Unavailable(f"uv cannot resolve for {platform} from here: lock on such a machine")
    return []


def _triple(platform: Platform) -> str:
    """The nearest platform that uv knows. It may accept more than ours, since the index proxy lists only what fits."""
    machine = _MACHINES.get(platform.machine, platform.machine)
    if platform.family == "win":
        return f"{machine}-pc-windows-msvc"
    if platform.family == "macosx":
        return f"{machine}-apple-darwin"
    if platform.family == "musllinux":
        return f"{machine}-unknown-linux-musl"
    return f"{machine}-manylinux_2_{_nearest_glibc_minor(platform)}"


def _nearest_glibc_minor(platform: Platform) -> int:
    _, wanted = platform.version
    for minor in _GLIBC_MINORS:
        if minor >= wanted:
            return minor
    return _GLIBC_MINORS[-1]
