"""All that reading one wheel predicts for its targets."""

from collections.abc import Callable, Sequence

from wheelproof.artifacts.modules import Modules
from wheelproof.inspection.filenames import unportable_names
from wheelproof.inspection.opened_files import missing_files
from wheelproof.inspection.reading import read_wheel_for
from wheelproof.inspection.targets import ReadingTargets
from wheelproof.model.findings import Finding
from wheelproof.report.reconciling import Predicted


def predict(
    modules: Modules, chosen: ReadingTargets, api_modules: Sequence[str], is_skipped: Callable[[str], object]
) -> Predicted:
    """Read the wheel's code and its file names. Nothing is run."""
    every_target = [*chosen.targets, *chosen.too_new]
    reading = read_wheel_for(
        modules, chosen.targets, unclaimed=chosen.unclaimed, api_modules=api_modules, is_skipped=is_skipped
    )
    missing = missing_files(modules, is_skipped)
    at_import = []
    unseen = []
    for finding in reading.findings:
        if finding in reading.in_functions or _is_in_program(finding):
            unseen.append(finding)
        else:
            at_import.append(finding)
    return Predicted(
        at_import=at_import,
        at_any_import=[finding.on(*every_target) for finding in missing.at_import],
        unseen=[
            *unseen,
            *unportable_names(modules.archive, every_target),
            *(finding.on(*every_target) for finding in missing.later),
        ],
    )


def _is_in_program(finding: Finding) -> bool:
    """A trial never imports a package's `__main__`."""
    return (finding.module or "").endswith(".__main__")
