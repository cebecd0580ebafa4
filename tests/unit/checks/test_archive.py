"""The checks of the archive, which need no install."""

import struct
import tracemalloc
import zipfile

import pytest
from kit import wheel

from wheelproof.analysis.wheel import Wheel
from wheelproof.checks.archive import inspect
from wheelproof.checks.removals import removals
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.findings import Defect

INFO = "app-1.0.dist-info"
LINUX = "cp312-cp312-manylinux_2_17_x86_64"
MATCH = "match 1:\n    case _: pass\n"


def elf(machine=62):
    return b"\x7fELF\x02\x01".ljust(16, b"\0") + struct.pack("<HH", 3, machine).ljust(48, b"\0")


PE = b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0\x64\x86".ljust(300, b"\0")
MACH_O = b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01".ljust(64, b"\0")


def app(files=None, **options):
    return wheel("app", files={"app/__init__.py": "", **(files or {})}, **options)


def opened(package, folder):
    (folder / package.filename).write_bytes(package.content)
    return Wheel(open_archive(read_wheel(folder / package.filename)))


def findings(package, folder):
    try:
        return list(inspect(opened(package, folder), None, lambda module: None))
    except Defect as defect:
        return list(defect.findings)


FAULTY = {
    "escapes": ("wheel-malformed", app({"../outside.py": ""})),
    "/etc/app escapes": ("wheel-malformed", app({"/etc/app": ""})),
    "data/../../x escapes": ("wheel-malformed", app({"app-1.0.data/data/../../x": ""})),
    "script ../up escapes": ("wheel-malformed", app(entry_points="[console_scripts]\n../up = app:main\n")),
    "duplicate member app/__init__.py": ("wheel-malformed", app({"app-1.0.data/purelib/app/__init__.py": ""})),
    "RECORD": ("wheel-malformed", app(tamper={f"{INFO}/RECORD": None})),
    "Wheel-Version": ("wheel-malformed", app({f"{INFO}/WHEEL": "Wheel-Version: 2.0\n"})),
    "exactly one .dist-info": ("wheel-malformed", app({"other-1.dist-info/METADATA": ""})),
    "16 MB": ("wheel-malformed", app({f"{INFO}/METADATA": b"\n" * (2**24 + 1)})),
    "lists the absent app/gone.py": ("record-mismatch", app({"app/gone.py": ""}, tamper={"app/gone.py": None})),
    "does not list app/late.py": ("record-mismatch", app(tamper={"app/late.py": ""})),
    "wrong hash": ("record-mismatch", app(tamper={"app/__init__.py": "edited = 1"})),
    "Requires-Python": ("metadata-invalid", app(python=">=3.6.*")),
    "entry_points.txt": ("metadata-invalid", app(entry_points="no section")),
    "names no function": ("entry-point-broken", app(entry_points="[console_scripts]\napp = app\n")),
    "any platform": ("tag-mismatch", app({"app/lib.dll": PE})),
    "Linux arm64": ("tag-mismatch", app({"app/_x.abi3.so": elf(183)}, tag=LINUX)),
    "only for macOS": ("tag-mismatch", app({"app/lib.dylib": MACH_O}, tag=LINUX)),
    "only on cp311": ("tag-mismatch", app({"app/_x.cpython-311-x86_64-linux-gnu.so": elf()}, tag=LINUX)),
    "WHEEL file says": ("tag-mismatch", app({f"{INFO}/WHEEL": f"Wheel-Version: 1.0\nTag: {LINUX}\n"})),
    "no files": ("wheel-empty", wheel("app", files={})),
    "docs": ("stray-top-level", app({"docs/index.md": ""})),
    "src": ("stray-top-level", wheel("app", files={"src/app/__init__.py": ""})),
    "app.io": ("module-shadowed", app({"app/io.py": "", "app/io/__init__.py": ""})),
    "standard library": ("module-shadowed", app({"email/__init__.py": ""})),
    "Python 3.9": ("syntax-error", app({"app/new.py": MATCH}, python=">=3.9.2")),
    "context managers": ("syntax-error", app({"app/new.py": "with (a as b, c as d):\n    pass\n"}, python=">=3.6")),
}
SOUND = {
    "a legacy-encoded comment": app({"app/a.py": b"# \xe9\nx = 1"}),
    "launchers": app({"app/run.exe": PE}),
    "binaries for several platforms": app({"app/a.so": elf(), "app/a.dylib": MACH_O}),
    "firmware": app({"app/boot.elf": elf(83)}),
    "binary test data": app({"app/tests/sample.so": elf()}),
    "a matching extension": app({"app/_x.cpython-312-x86_64-linux-gnu.so": elf(), "app/_x.py": ""}, tag=LINUX),
    "stubs": wheel("app", files={"app-stubs/__init__.pyi": ""}),
    "only a program": wheel("app", files={"app-1.0.data/scripts/app": elf()}, tag="py3-none-manylinux1_x86_64"),
    "a project that is named docs": wheel("docs"),
    "new syntax with no stated floor": app({"app/new.py": MATCH}),
    "syntax that only the target can judge": app({"app/new.py": "of the future"}, python=">=3.50"),
    "brackets that 3.8 allows": app({"app/old.py": "with (a):\n    pass\n"}, python=">=3.8"),
    "new syntax behind a version guard": app(
        {
            "app/__init__.py": "import sys\nif sys.version_info >= (3, 10):\n    from . import new\n",
            "app/new.py": "from . import newer\n" + MATCH,
            "app/newer.py": MATCH,
        },
        python=">=3.8",
    ),
}


@pytest.mark.parametrize("words", FAULTY)
def test_a_faulty_archive_is_one_finding(tmp_path, words):
    code, package = FAULTY[words]
    [finding] = findings(package, tmp_path)
    assert finding.code == code and words in finding.message


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_archive_has_none(tmp_path, name):
    assert findings(SOUND[name], tmp_path) == []


def test_no_damage_to_a_wheel_escapes_as_another_exception(tmp_path):
    package = app({"app/a.py": "x = 1"})
    whole, noticed = package.content, 0
    for position in range(len(whole)):
        package.content = whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :]
        noticed += bool(findings(package, tmp_path))
    assert noticed > len(whole) / 2  # the rest are dates and other fields that no installer reads


def test_the_stated_size_and_member_count_are_limited(tmp_path):
    package = app()
    package.content += b"PK\x06\x06".ljust(32, b"\0") + struct.pack("<QQQ", 500_001, 0, 0)
    assert "500,000" in findings(package, tmp_path)[0].message
    path = tmp_path / package.filename
    path.write_bytes(app().content)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("app/huge", "")
        archive.getinfo("app/huge").file_size = 2**37
    with pytest.raises(Defect, match="64 GB"):
        open_archive(read_wheel(path))


def test_a_large_member_is_streamed(tmp_path):
    package = app({"app/weights.bin": bytes(60_000_000)})
    tracemalloc.start()
    found = findings(package, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [] and peak < 12_000_000


def test_removals_name_only_what_was_public_and_only_its_top(tmp_path):
    files = dict.fromkeys(["app/old/__init__.py", "app/old/a.py", "app/_inner.py", "app/tests/__init__.py"], "")
    old = opened(app(files, extras=["x"], entry_points="[console_scripts]\ngo = app:main\n"), tmp_path)
    gone = [finding.message.partition(" was")[0] for finding in removals(old, opened(wheel("app", "2"), tmp_path))]
    assert gone == ["app.old", "the script go", "the extra x"]
