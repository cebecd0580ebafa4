"""The machine that wheelproof runs on, as a value that is passed to whatever depends on it."""

from dataclasses import dataclass

from wheelproof.model.errors import UsageError
from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target


@dataclass(frozen=True)
class Host:
    python: Python  # the one that runs wheelproof
    sys_platform: str
    wheel_platform: Platform | None  # with its own libc or macOS version; None on a system that wheels have no tag for
    description: str = "this machine"

    @property
    def platform(self) -> Platform:
        if self.wheel_platform is None:
            raise UsageError(f"{self.description} has no wheel platform tag: name one with --platform")
        return self.wheel_platform

    @property
    def is_windows(self) -> bool:
        return self.sys_platform == "win32"

    def target(self, python: Python) -> Target:
        """This machine as it really is, under one of its interpreters."""
        return Target(python, self.platform)

    def nominal_target(self, python: Python) -> Target:
        """The target that reports name for what ran here: the Python's series, on the platform's usual floor."""
        return Target(python.series, self.platform.at_floor)

    def can_run(self, platform: Platform) -> bool:
        """Whether this machine can stand for the platform when a wheel is installed and imported."""
        floor = self.platform.at_floor
        if platform.at_floor != floor:
            return False
        return platform.version <= self.platform.version or platform == floor
