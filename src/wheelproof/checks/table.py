"""Every check, and running them. A new check is a file in this folder and a line here."""

from typing import NamedTuple

from wheelproof.checks.archive import check_archive
from wheelproof.checks.bounds import check_bounds
from wheelproof.checks.commands import check_commands
from wheelproof.checks.contents import check_contents
from wheelproof.checks.dependencies import check_dependencies
from wheelproof.checks.extras import check_each_extra
from wheelproof.checks.imports.check import check_imports
from wheelproof.checks.install import check_install
from wheelproof.checks.names import check_names
from wheelproof.checks.plan import Check, Plan
from wheelproof.checks.portability import check_portability
from wheelproof.checks.removals import check_removals
from wheelproof.checks.scripts import check_scripts
from wheelproof.checks.sdist import check_sdist
from wheelproof.checks.setup_script import check_setup_script
from wheelproof.checks.tests import check_tests
from wheelproof.checks.upload.check import check_upload
from wheelproof.checks.version import check_version
from wheelproof.checks.wheels import check_wheels
from wheelproof.model.results import Result
from wheelproof.project.context import Context
from wheelproof.report.activity import under_way
from wheelproof.system.threads import parallel


class TableRow(NamedTuple):
    name: str  # in the line that shows progress
    check: Check
    only_in_proof: bool = False
    wave: int = 1  # a wave's checks run side by side, after those of the wave before


# Where several find one cause, or bear on one claim, the first in this table gives the words.
CHECKS = (
    TableRow("archive", check_archive),
    TableRow("removals", check_removals),
    TableRow("dependencies", check_dependencies, only_in_proof=True),
    TableRow("extras", check_each_extra, only_in_proof=True),
    TableRow("imports", check_imports),
    TableRow("install", check_install),
    TableRow("names", check_names),
    TableRow("scripts", check_scripts),
    TableRow("portability", check_portability),
    TableRow("contents", check_contents),
    TableRow("version", check_version, only_in_proof=True),
    TableRow("sdist", check_sdist, only_in_proof=True),
    TableRow("setup.py", check_setup_script, only_in_proof=True),
    TableRow("wheels", check_wheels, only_in_proof=True),
    TableRow("upload", check_upload, only_in_proof=True),
    TableRow("bounds", check_bounds, only_in_proof=True),
    TableRow("commands", check_commands, wave=2),
    TableRow("tests", check_tests, wave=3),  # it adds tools to the environments
)


def run_checks(plan: Plan, context: Context) -> None:
    """Run each check that applies, whatever happens to the others, and record the results."""

    def run(row: TableRow) -> list[Result]:
        results: list[Result] = []
        with under_way(row.name), Result(context.collector.command) as stopped:
            results.extend(row.check(plan, context))
            return results
        return [*results, stopped]

    rows = [row for row in CHECKS if plan.is_proof or not row.only_in_proof]
    for wave in sorted({row.wave for row in rows}):
        for results in parallel(run, [row for row in rows if row.wave == wave], len(rows)):
            context.collector.results += results
