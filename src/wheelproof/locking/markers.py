"""Writing the shortest marker that tells some of a lock's platforms and patch releases from the others."""

from collections.abc import Collection
from itertools import groupby, pairwise

from wheelproof.model.platforms import Platform
from wheelproof.model.pythons import Python
from wheelproof.model.targets import Target

_Traits = tuple[str, str]
_VARIABLES = ("sys_platform", "platform_machine")  # in the order of Platform.traits


def marker_for_targets(chosen: Collection[Target], targets: Collection[Target]) -> str | None:
    """The marker that is true on `chosen` and false on the other `targets`, which are all of one Python series.

    Each patch release among them stands for the earlier ones too, down to the next that is among them.
    """
    platforms = {target.platform for target in targets}
    pythons = sorted({target.python for target in targets})

    def platforms_on(python: Python) -> set[Platform]:
        return {target.platform for target in chosen if target.python == python}

    terms = []
    for members, run in groupby(pythons, platforms_on):
        if members:
            terms.append(_term(_patch_range(list(run), pythons), marker_for(members, platforms)))
    if len(terms) == 1:
        return " and ".join(terms[0]) or None
    return " or ".join(map(_grouped, terms))


def _patch_range(run: list[Python], pythons: list[Python]) -> list[str]:
    """The comparisons that pick a run of neighbours out of the sorted `pythons`."""
    comparisons = []
    earlier = pythons[: pythons.index(run[0])]
    if earlier:
        comparisons.append(f'python_full_version >= "{_release_after(earlier[-1])}"')
    if run[-1] != pythons[-1]:
        comparisons.append(f'python_full_version < "{_release_after(run[-1])}"')
    return comparisons


def _release_after(python: Python) -> str:
    return f"3.{python.minor}.{python.patch + 1}"


def _term(patch_range: list[str], platform_marker: str | None) -> list[str]:
    if not platform_marker:
        return patch_range
    if patch_range and " or " in platform_marker:
        return [*patch_range, f"({platform_marker})"]
    return [*patch_range, platform_marker]


def marker_for(chosen: Collection[Platform], platforms: Collection[Platform]) -> str | None:
    """The shortest marker that is true on `chosen` and false on the other `platforms`."""
    wanted = {platform.traits for platform in chosen}
    everything = {platform.traits for platform in platforms}
    if wanted == everything:
        return None
    unwanted = everything - wanted
    if marker := _one_comparison("==", wanted, everything):
        return marker
    if marker := _one_comparison("!=", unwanted, everything):
        return marker
    terms = _terms(wanted, unwanted)
    if len(terms) == 1:
        return " and ".join(terms[0])
    if len(unwanted) == 1:
        system, machine = min(unwanted)
        return f'sys_platform != "{system}" or platform_machine != "{machine}"'
    return " or ".join(map(_grouped, terms))


def on_darwin_releases(marker: str | None, chosen: Collection[Platform], platforms: Collection[Platform]) -> str | None:
    """Narrow a marker to some releases of macOS, each of which stands for those up to the next. None if it cannot be.

    It tests with `in`, since pip 24.1 to 25 crash when they compare a Linux kernel's release with a version.
    """
    majors = {int(platform.kernel_release.partition(".")[0]): platform in chosen for platform in sorted(platforms)}
    if len(majors) < len(platforms) or any(platform.family != "macosx" for platform in platforms):
        return None
    is_open = majors[max(majors)]
    others = [major for start, end in pairwise(majors) if majors[start] != is_open for major in range(start, end)]
    tests = [f'"{major}." {"not in" if is_open else "in"} platform_release' for major in others]
    releases = " and ".join(tests) if is_open else " or ".join(tests)
    if marker == 'sys_platform == "darwin"':
        return f"{marker} and ({releases})"
    return " and ".join(f"({each})" for each in (marker, f'sys_platform != "darwin" or {releases}') if each)


def _one_comparison(operator: str, picked: set[_Traits], everything: set[_Traits]) -> str | None:
    """Compare with a value that the `picked` platforms have and no other has, if there is one."""
    for position, variable in enumerate(_VARIABLES):
        value = min(picked)[position]
        sharing = {traits for traits in everything if traits[position] == value}
        if sharing == picked:
            return f'{variable} {operator} "{value}"'
    return None


def _terms(wanted: set[_Traits], unwanted: set[_Traits]) -> list[list[str]]:
    """The comparisons that pick each wanted platform. The machine is named only where the system is not enough."""
    divided_systems = {system for system, _ in unwanted}
    terms = []
    for system, machine in sorted(wanted):
        term = [f'sys_platform == "{system}"']
        if system in divided_systems:
            term.append(f'platform_machine == "{machine}"')
        if term not in terms:
            terms.append(term)
    return terms


def _grouped(comparisons: list[str]) -> str:
    text = " and ".join(comparisons)
    if len(comparisons) > 1:
        return f"({text})"
    return text
