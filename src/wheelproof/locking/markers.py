"""Writing the shortest marker that tells some of a lock's platforms from the others."""

from collections.abc import Collection

from wheelproof.model.targets import Platform

_Traits = tuple[str, str]
_VARIABLES = ("sys_platform", "platform_machine")  # in the order of Platform.traits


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
