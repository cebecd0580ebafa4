import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("kit")

from kit import Project, Server  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture
def index():
    with Server() as server:
        yield server


@pytest.fixture
def other_index():
    with Server() as server:
        yield server


@pytest.fixture
def project(tmp_path, index):
    return Project(tmp_path, index.url)


@pytest.fixture(params=["pip-tools", "uv"])
def engine(request, project):
    project.env["WHEELPROOF_ENGINE"] = request.param
    return request.param
