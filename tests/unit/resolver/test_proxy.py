"""What an engine is served, and how its ending is read."""

import io
import zipfile

import pytest
from packaging.version import Version

from wheelproof.model.errors import Unavailable
from wheelproof.model.locks import LocalPackage
from wheelproof.model.releases import Metadata
from wheelproof.resolver.protocol import require_finished
from wheelproof.resolver.proxy import core_metadata, page_entry, stand_in_filename, stand_in_wheel
from wheelproof.system.process import Finished


@pytest.mark.parametrize(("given", "shown"), [(">=3.9", ">=3.9"), (">=3.x!", None), ("", None), (None, None)])
def test_an_engine_sees_only_a_valid_requires_python(given, shown):
    entry = page_entry("a", "a-1+x.tar.gz", is_wheel=False, requires_python=given)
    assert entry["requires-python"] == shown
    assert entry["url"] == "../../files/a/a-1%2Bx.tar.gz"


def test_a_range_that_a_local_package_satisfies_is_dropped():
    requires = ("app[x]>=1", "app>=1; os_name == 'nt'", "app>=2", "b>=1")
    metadata = Metadata(requires, ">=3.9", extras=("y",), version="1", name="a")
    written = core_metadata(metadata, {"app": LocalPackage("app", Version("1"), ())})
    assert written.decode().splitlines()[1:] == [
        "Name: a",
        "Version: 1",
        "Requires-Python: >=3.9",
        "Provides-Extra: y",
        "Requires-Dist: app[x]",
        'Requires-Dist: app ; os_name == "nt"',
        "Requires-Dist: app>=2",
        "Requires-Dist: b>=1",
    ]


def test_a_project_with_no_version_stands_in_as_version_zero():
    package = LocalPackage("my-app", None, ())
    assert stand_in_filename(package.name, package.version) == "my_app-0-py3-none-any.whl"
    with zipfile.ZipFile(io.BytesIO(stand_in_wheel(package, b"text"))) as archive:
        assert archive.read("my_app-0.dist-info/METADATA") == b"text"


@pytest.mark.parametrize(
    ("finished", "cause"),
    [
        (Finished(-9, b"", "", timed_out=True), "did not finish"),
        (Finished(-9, b"", "", timed_out=False), "signal 9"),
        (Finished(1, b"", "No space left on device", timed_out=False), "could not write"),
    ],
)
def test_an_engine_that_was_cut_short_is_an_outage(finished, cause):
    with pytest.raises(Unavailable, match=cause):
        require_finished("uv", finished)
