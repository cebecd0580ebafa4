"""The wheels of a release, and which of them an installer would take on a target."""

from collections.abc import Iterable

from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelproof.model.locks import LocalPackage
from wheelproof.model.targets import Target

_NO_VERSION = Version("0.dev0")


class Wheelhouse:
    """Wheels, in the order given. Of equally good files, the first is chosen."""

    def __init__(self, wheels: Iterable[LocalPackage] = ()) -> None:
        self.wheels = tuple(wheels)

    def wheel_for(self, name: str, target: Target) -> LocalPackage | None:
        """Of a project's wheels that install on the target, the newest, and then the one whose tags fit best."""
        project = canonicalize_name(name)
        fitting = [wheel for wheel in self.wheels if wheel.name == project and wheel.fits(target)]
        fitting.sort(key=lambda wheel: target.rank(wheel.tags or "") or 0)
        return max(fitting, key=lambda wheel: wheel.version or _NO_VERSION, default=None)
