"""only-binary and exclude-newer hold on every path, and an sdist that does not build is named."""

import io
import tarfile
from dataclasses import replace

import pytest
from kit import entry, sdist, wheel
from kit.packages import source_tree

LATE = "2025-01-01T00:00:00Z"
CUTOFF = ("--exclude-newer", "2024-06-01")
WHEELS_ONLY = ("--only-binary", ":all:")
NO_COMPILER = "raise RuntimeError('no compiler')"
FAILS_AFTER_METADATA = """
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    import zipfile
    zipfile.ZipFile("ready.zip").extractall(folder)
    return "fir-1.0.dist-info"
def build_wheel(*arguments, **options):
    raise RuntimeError("no compiler")
"""


def with_code(package, code):
    """The sdist, with more code in its build backend."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(package.content)) as old, tarfile.open(fileobj=buffer, mode="w:gz") as new:
        for member in old:
            body = old.extractfile(member).read()
            if member.name.endswith("own_backend.py"):
                body += code.encode()
            member.size = len(body)
            new.addfile(member, io.BytesIO(body))
    return replace(package, content=buffer.getvalue())


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "it ran"


@pytest.fixture
def fir(trace):
    """An sdist that leaves a trace if its code runs."""
    return with_code(sdist("fir", static=False), f"open({str(trace)!r}, 'w').close()")


@pytest.fixture
def app(project):
    return project.put(wheel("app", needs=["fir"]))


def test_a_locked_sdist_is_not_built_under_only_binary(index, project, app, fir, trace):
    index.publish(fir)
    project.write("pins.txt", entry(fir))
    finding = project("test", app, "--lock", "pins.txt", *WHEELS_ONLY).only("no-installable-file", "fir")
    assert not trace.exists()
    assert "--no-binary fir" in finding["hint"]
    assert project("test", app, "--lock", "pins.txt", *WHEELS_ONLY, "--no-binary", "fir").exit == 0
    assert trace.exists()


def test_a_url_that_names_an_sdist_obeys_only_binary(project, fir, trace):
    url = (project.root / project.put(fir)).as_uri()
    project.write("requirements/main.in", f"fir @ {url}\n")
    project.settings('only-binary = [":all:"]')
    project("lock").only("no-installable-file", "fir", "--only-binary")
    project.verify(entry(fir, head=f"fir @ {url}")).only("no-installable-file", "fir", "--only-binary")
    assert not trace.exists()


def test_a_dependency_cannot_bring_in_an_sdist_by_url(index, project, fir, trace, engine):
    url = (project.root / project.put(fir)).as_uri()
    index.publish(wheel("oak", needs=[f"fir @ {url}"]))
    project.write("requirements/main.in", "oak\n")
    outcome = project("lock", *WHEELS_ONLY)
    assert (outcome.exit, trace.exists()) == (1, False), outcome


def test_a_build_requirement_obeys_only_binary(index, project, fir, trace, engine):
    elm = sdist("elm", build_needs=["fir"])
    index.publish(fir, elm)
    project.write("pins.txt", "--no-binary elm\n" + entry(elm))
    path = project.put(wheel("app", needs=["elm"]))
    outcome = project("test", path, "--lock", "pins.txt", "--only-binary", "fir")
    outcome.only("build-failed", "elm", "fir 1.0: ruled out by --only-binary")
    assert not trace.exists()


def test_the_build_of_the_project_obeys_only_binary(index, project, fir, trace):
    index.publish(fir)
    for name, content in source_tree(wheel("app"), build_needs=["fir"]).items():
        project.write(name, content)
    project("run", *WHEELS_ONLY).only("build-failed", "fir 1.0: ruled out by --only-binary")
    assert not trace.exists()


def test_the_project_cannot_bring_in_an_sdist_by_url_to_build_with(project, fir, trace):
    url = (project.root / project.put(fir, "tools")).as_uri()
    project.write("pyproject.toml", f'[build-system]\nrequires = ["fir @ {url}"]\n')
    project("run", *WHEELS_ONLY).only("no-installable-file", "fir")
    assert not trace.exists()


def test_a_build_requirement_obeys_the_cutoff(index, project, app, engine):
    source = sdist("fir", build_needs=["tool"])
    broken = wheel("tool", "2.0", files={"tool.py": NO_COMPILER}, uploaded=LATE)
    index.publish(source, wheel("tool"), broken)
    project.write("pins.txt", "--no-binary fir\n" + entry(source))
    project("test", app, "--lock", "pins.txt", *CUTOFF).clean()


def test_a_pin_past_the_cutoff_is_not_installed(index, project, app):
    late = wheel("fir", uploaded=LATE)
    index.publish(late)
    project.write("pins.txt", entry(late))
    project("test", app, "--lock", "pins.txt", *CUTOFF).only("too-new", "fir", "2025-01-01")


@pytest.mark.parametrize("tag", ["py3-none-any", "py3-none-win32"], ids=["taken", "spare"])
def test_locking_drops_the_hash_of_a_late_file(index, project, tag):
    late = wheel("oak", tag=tag, uploaded=LATE)
    index.publish(wheel("oak", tag="py30-none-any"), late)
    project.write("requirements/main.in", "oak\n")
    project("lock").clean()
    project.settings('exclude-newer = "2024-06-01"')
    project("verify").only("too-new", late.filename)
    project("lock").clean()
    assert late.digest() not in project.lock_file().read_text()
    project("verify").clean()


def test_a_cutoff_is_not_passed_without_upload_times(index, project):
    oak = wheel("oak", uploaded=None)
    index.publish(oak)
    project.settings('exclude-newer = "7d"')
    project.verify(entry(oak)).stopped(3, "upload times")


def test_an_sdist_that_fails_while_resolving_is_named(index, project, engine):
    broken = with_code(sdist("fir", static=False), NO_COMPILER)
    index.publish(wheel("oak", needs=["fir"]), sdist("elm", static=False), broken)
    project.write("requirements/main.in", "elm\noak\n")
    assert project("lock").only("build-failed", "fir-1.0.tar.gz", "no compiler")["package"] == "fir"


def test_an_sdist_at_a_url_that_fails_is_named(project, engine):
    path = project.put(with_code(sdist("fir", static=False), NO_COMPILER))
    project.write("requirements/main.in", f"fir @ {(project.root / path).as_uri()}\n")
    assert project("lock").only("build-failed", "no compiler")["line"] == 1


def test_an_sdist_that_fails_while_installing_is_named(index, project, app, engine):
    broken = with_code(sdist("fir"), FAILS_AFTER_METADATA)
    index.publish(broken)
    project.write("pins.txt", "--no-binary fir\n" + entry(broken))
    assert project("test", app, "--lock", "pins.txt").only("build-failed", "no compiler")["package"] == "fir"


def test_a_conflict_is_not_blamed_on_an_sdist_that_gave_its_metadata(index, project, engine):
    source = with_code(sdist("fir", needs=["oak>1"], static=False), FAILS_AFTER_METADATA)
    index.publish(source, wheel("oak"))
    project.write("requirements/main.in", "fir\n")
    project("lock").only("unresolvable", "oak")
