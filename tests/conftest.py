import re
from pathlib import Path

import coverage
import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("kit")

from kit import Project, Server  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Outside tests/unit the product runs in a process of its own, so measuring this one would only slow it."""
    measuring = coverage.Coverage.current()
    if not measuring or item.nodeid.startswith("tests/unit/"):
        return (yield)
    measuring.stop()
    try:
        return (yield)
    finally:
        measuring.start()


@pytest.fixture
def index():
    with Server() as server:
        yield server


@pytest.fixture
def other_index():
    with Server() as server:
        yield server


def pytest_addoption(parser):
    parser.addoption("--record", metavar="DIR", help="Keep each test's JSON reports, to compare two commits with diff.")


@pytest.fixture
def project(tmp_path, index, request):
    project = Project(tmp_path, index.url)
    yield project
    if (folder := request.config.getoption("--record")) and project.reports:
        path = Path(folder, re.sub(r"\W+", "-", request.node.name)[:200])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(normalised(report, tmp_path) for report in project.reports), encoding="utf-8")


def normalised(report, tmp_path):
    """A line for each entry of a report, without what differs between runs: times, ports, folders and digests."""
    lines = [f"== {report['command']}: {report['status']} {report['error'] or ''}"]
    for key, entries in report.items():
        for entry in entries if isinstance(entries, list) else ():
            values = (
                {name: entry[name] for name in entry if name != "duration"} if isinstance(entry, dict) else {0: entry}
            )
            lines.append(f"{key}: " + " | ".join(str(value) for value in values.values() if value))
    text = "\n".join(lines).replace(str(tmp_path), "TMP") + "\n"
    return re.sub(r"(?<=127\.0\.0\.1:)\d+|\b[0-9a-f]{12,}\b", "N", text)


@pytest.fixture(params=["pip-tools", "uv"])
def engine(request, project):
    project.env["WHEELPROOF_ENGINE"] = request.param
    return request.param
