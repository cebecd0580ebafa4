"""How the wheel that an sdist builds may differ from the released one, and whose fault a failed build is."""

import io
import tarfile

import pytest
from kit import wheel

from wheelproof.checks.sdist import rebuilt_differences
from wheelproof.dist.archive import open_archive
from wheelproof.dist.sdist import open_sdist
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.targets import Target
from wheelproof.project.build_failures import doubt_about
from wheelproof.system.interpreters import detect_host

LINUX = "cp311-cp311-manylinux_2_28_x86_64"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def archive_of(folder, package):
    return open_archive(read_wheel(write(folder / package.filename, package.content)), scan=False)


def sdist_of(folder, *paths):
    with tarfile.open(folder / "demo-1.0.tar.gz", "w:gz") as archive:
        for path in paths:
            archive.addfile(tarfile.TarInfo(f"demo-1.0/{path}"), io.BytesIO())
    return open_sdist(folder / "demo-1.0.tar.gz")


def differences(folder, built, released, sources=("demo/__init__.py",)):
    ours = archive_of(folder / "built", built)
    theirs = archive_of(folder / "released", released)
    target = Target.parse("3.11 manylinux_2_28_x86_64")
    return list(rebuilt_differences(ours, [theirs], sdist_of(folder, *sources), target))


def compared(*arguments):
    return [difference.severity for difference in differences(*arguments)]


def with_files(*paths):
    return wheel("demo", files=dict.fromkeys(["demo/__init__.py", *paths], ""))


def test_repair_and_generated_versions_are_no_difference(tmp_path):
    built = wheel("demo", files={"demo/c.abi3.so": "a", "demo/_version.py": "1"}, tag="cp311-cp311-linux_x86_64")
    files = {"demo/c.cpython-311-x86_64-linux-gnu.so": "b", "demo/_version.py": "2", "demo.libs/libz.so.1": ""}
    assert compared(tmp_path, built, wheel("demo", files=files, tag=LINUX), ["demo/_version.py"]) == []


@pytest.mark.parametrize(
    "built, severities",
    [
        (wheel("demo", files={}), ["error"]),
        (wheel("demo", files={"demo/__init__.py": "other", "demo/more.py": ""}), ["warning", "warning"]),
        (wheel("demo", needs=["oak"]), ["error"]),
        (wheel("demo", needs=["oak; sys_platform == 'win32'"]), ["error"]),
        (wheel("demo", "1.0.0", files={"demo/__init__.py": "version = '1.0'\r\n"}), []),
    ],
)
def test_what_a_rebuilt_wheel_changes(tmp_path, built, severities):
    assert compared(tmp_path, built, wheel("demo")) == severities


@pytest.mark.parametrize(
    ("path", "severity"),
    [
        *((path, "warning") for path in ("AUTHORS", "CHANGELOG.md", "demo/README.rst", "demo/notice.txt")),
        *((path, "error") for path in ("demo/authors.py", "demo/history.json", "demo/readme/page.txt")),
    ],
)
def test_a_lack_of_only_paperwork_is_a_warning(tmp_path, path, severity):
    [difference] = differences(tmp_path, with_files(), with_files(path))
    assert difference.severity == severity
    assert difference.text.startswith(f"lacks {path},")


def test_paperwork_hides_no_lack_of_code(tmp_path):
    found = differences(tmp_path, with_files(), with_files("AUTHORS", "demo/a.py"))
    said = [(difference.severity, difference.text.partition(",")[0]) for difference in found]
    assert said == [("error", "lacks demo/a.py"), ("warning", "lacks AUTHORS")]


def test_a_requirement_that_moved_to_another_extra_reads_differently_on_each_side(tmp_path):
    built, released = (wheel("demo", needs=[f"oak; extra == '{extra}'"], extras=["x", "y"]) for extra in "xy")
    [difference] = differences(tmp_path, built, released)
    assert "does not require oak in the extra y and requires oak in the extra x" in difference.text


@pytest.mark.parametrize("source, severity", [("demo/c.c", "warning"), ("setup.py", "error")])
def test_a_lacking_extension_is_an_error_only_without_sources(tmp_path, source, severity):
    released = wheel("demo", files={"demo/c.abi3.so": ""}, tag=LINUX)
    assert compared(tmp_path, wheel("demo", files={}), released, [source]) == [severity]


@pytest.mark.parametrize(
    "output, may_be_the_machine",
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'README'", False),
        ("cc1: fatal error: demo/d.c: No such file or directory", False),
        ("c.c:1:10: fatal error: own.h: No such file or directory", False),
        ("c.c:1:10: fatal error: yaml.h: No such file or directory", True),
        ("error: [Errno 2] No such file or directory: 'pg_config'", True),
    ],
)
def test_whose_fault_a_failed_native_build_is(tmp_path, output, may_be_the_machine):
    native = archive_of(tmp_path, wheel("demo", tag=LINUX)).package
    reason = doubt_about(sdist_of(tmp_path, "demo/c.c"), output, detect_host(), [native], known=["demo/own.h"])
    assert bool(reason) == may_be_the_machine
