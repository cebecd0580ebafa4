"""Telling which dependencies would have to be compiled. That can take minutes, and says little about the wheel."""

from dataclasses import dataclass

from wheelproof.locks.closure import EvidenceByPin
from wheelproof.model.catalogue import Rule
from wheelproof.model.findings import Defect
from wheelproof.model.pins import Pin
from wheelproof.model.targets import expand_tags
from wheelproof.resolver.view import IndexView
from wheelproof.trials.pins import NewestPins, Selection


def to_compile(view: IndexView, chosen: EvidenceByPin) -> list[Pin]:
    """The releases that have native wheels for this system, but only an sdist for the view's Python or machine."""
    system = view.target.platform.sys_platform
    return [pin for pin, systems in wheels_elsewhere(view, chosen).items() if system in systems]


def wheels_elsewhere(view: IndexView, chosen: EvidenceByPin) -> dict[Pin, set[str]]:
    """For each release that the view's target takes as an sdist, the systems that it has wheels for."""
    found = {}
    for pin, evidence in chosen.items():
        is_sdist = evidence.file and not evidence.file.is_wheel
        if not is_sdist or not pin.version or pin.archive:
            continue
        wheels = [file for file in view.files(pin.name, pin.version) if file.is_wheel]
        found[pin] = {_system_of(tag.platform) for file in wheels for tag in expand_tags(file.kind)}
    return found


def _system_of(platform_tag: str) -> str:
    """The `sys.platform` of a wheel's platform tag."""
    if "linux" in platform_tag:
        return "linux"
    if platform_tag.startswith("macosx"):
        return "darwin"
    if platform_tag.startswith("win"):
        return "win32"
    return platform_tag


@dataclass(frozen=True)
class UncompiledPins(NewestPins):
    """Refuses to compile an old release. A package that `compiled` names has to be compiled at its newest too."""

    compiled: frozenset[str] = frozenset()

    def for_wheel(self, extra: str) -> Selection:
        # Even resolving can start a compiler, so look at the first choices before that.
        self._refuse_compiling(self.first_choices(extra) or {})
        selection = super().for_wheel(extra)
        self._refuse_compiling(selection.evidence_by_pin)
        return selection

    def _refuse_compiling(self, chosen: EvidenceByPin) -> None:
        for pin in to_compile(self.view, chosen):
            if pin.name not in self.compiled:
                raise Defect(Rule.NO_INSTALLABLE_FILE.at(self.wheel, f"{pin} has no wheel for {self.target}"))
