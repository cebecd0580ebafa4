"""Native code against the tags, for Linux, macOS and Windows."""

import contextlib
import platform
import sys
import tracemalloc

import pytest
from kit import wheel
from kit.binaries import compiled, elf_header, mach_o, pe, universal

from wheelproof.analysis.native.findings import native_findings
from wheelproof.analysis.native.tags import mismatch
from wheelproof.checks.archive import _audit_tags
from wheelproof.dist.archive import open_archive
from wheelproof.dist.binaries import Binary, System
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.system.process import Runner

GLIBC = "py3-none-manylinux_2_17_x86_64"
MUSL = "py3-none-musllinux_1_2_x86_64"
MAC = "py3-none-macosx_11_0_arm64"
UNIVERSAL = "py3-none-macosx_10_13_universal2"
WINDOWS = "py3-none-win_amd64"
CALLS_G = "void g(void); void f(void) { g(); }"
HELPER = {"libhelper.so.1": ""}
MISMATCH = "error tag-mismatch"
MISSING = "error library-missing"
DOUBTFUL = "warning library-missing"

on_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="compiles for x86-64 Linux"
)


@pytest.fixture
def scan(tmp_path):
    def scanned(tag, files, **options):
        package = wheel("app", files={"app/__init__.py": "", **files}, tag=tag, **options)
        (tmp_path / package.filename).write_bytes(package.content)
        return open_archive(read_wheel(tmp_path / package.filename))

    return scanned


@pytest.fixture
def check(scan):
    """The wheel's only finding as text, or an empty string."""

    def checked(tag, files, **options):
        found = list(native_findings(scan(tag, files, **options)))
        assert len(found) <= 1, found
        return "".join(f"{finding.severity} {finding.code} {finding.message}" for finding in found)

    return checked


def assert_found(text, kind, words):
    assert text.startswith(kind) and words in text, text


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("armv7l", elf_header(40)),
        ("riscv64", elf_header(243)),
        ("loongarch64", elf_header(258)),
        ("ppc64le", elf_header(21)),
        ("ppc64", elf_header(21, order=">")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_linux_machine_is_told_apart(check, name, header):
    tag = f"py3-none-manylinux_2_36_{name}"
    assert not check(tag, {"app/a.so": header})
    assert_found(check(tag, {"app/a.so": header, "app/b.so": elf_header(62)}), MISMATCH, "app/b.so")


def test_an_extension_is_alien_on_another_machine_and_spare_on_another_system():
    def beside_a_fitting_one(system):
        binaries = {
            "a.abi3.so": Binary(frozenset([System("Linux", "x86_64")])),
            "b.abi3.so": Binary(frozenset([system])),
        }
        return mismatch("cp38-abi3-linux_x86_64", [], binaries, list(binaries))

    assert "extensions for Linux arm64: b.abi3.so" in beside_a_fitting_one(System("Linux", "arm64"))
    assert beside_a_fitting_one(System("macOS", "arm64")) is None


def test_firmware_is_data(check):
    assert not check(GLIBC, {"app/a.so": elf_header(62), "app/boot.elf": elf_header(40, kind=2)})


def test_builds_for_other_machines_are_spare_beside_one_that_fits(check):
    assert not check(GLIBC, {"app/a_amd64.so": elf_header(62), "app/a_arm64.so": elf_header(183)})
    assert not check(GLIBC, {"app/a.so": elf_header(62), "app/aarch64/b.so": elf_header(183)})


def test_a_windows_program_must_run_natively_or_by_emulation(check):
    assert not check("py3-none-win_arm64", {"app/run.exe": pe(program=True)})
    assert_found(check(WINDOWS, {"app/run.exe": pe("arm64", program=True)}), MISMATCH, "run.exe")
    assert_found(check(GLIBC, {"app-1.0.data/scripts/run.exe": pe(program=True)}), MISMATCH, "run.exe")


def test_an_extension_for_one_of_several_systems_is_optional(check):
    files = {"app/_x.cp310-win_amd64.pyd": pe(), "app/attach.so": elf_header(62)}
    assert not check("py3-none-any", files)
    files["app/_x.cpython-310-x86_64-linux-gnu.so"] = elf_header(62)
    assert_found(check("py3-none-any", files), MISMATCH, "only on cp310")


def test_universal2_needs_both_halves_of_each_binary(check):
    both = universal(mach_o("x86_64", macos=(10, 13)), mach_o())
    assert not check(UNIVERSAL, {"app/a.dylib": both})
    assert_found(check(UNIVERSAL, {"app/a.dylib": both, "app/b.dylib": mach_o()}), MISMATCH, "b.dylib")


def test_one_half_may_have_a_library_to_itself(check):
    both = universal(mach_o("x86_64", macos=(10, 9)), mach_o(needs=["@loader_path/b.dylib"]))
    assert not check(UNIVERSAL, {"app/a.dylib": both, "app/b.dylib": mach_o()})


def test_the_macos_floor(check):
    assert_found(check(MAC, {"app/a.dylib": mach_o(macos=(14, 0))}), MISMATCH, "app/a.dylib needs macOS 14.0")
    assert not check(MAC, {"app/a.dylib": mach_o(macos=(11, 3))})
    late = universal(mach_o("x86_64", macos=(12, 0)), mach_o(macos=(12, 0)))
    assert_found(check(UNIVERSAL, {"app/a.dylib": late}), MISMATCH, "12.0")


@on_linux
@pytest.mark.parametrize(
    ("library", "version"),
    [
        ("libc.so.6", "GLIBC_2.25"),
        ("libstdc++.so.6", "GLIBCXX_3.4.21"),
        ("libstdc++.so.6", "CXXABI_1.3.9"),
        ("libgcc_s.so.1", "GCC_7.0.0"),
    ],
)
def test_symbol_versions(check, library, version):
    files = {"app/a.so": compiled(CALLS_G, needs={library: version})}
    assert_found(check(GLIBC, files), MISMATCH, f"app/a.so needs {version} (for g)")
    assert_found(check("py3-none-manylinux2014_x86_64.manylinux_2_28_x86_64", files), MISMATCH, version)
    assert not check("py3-none-manylinux_2_28_x86_64", files)
    assert not check("py3-none-linux_x86_64", files)


@on_linux
def test_the_c_library_must_be_the_tags(check):
    glibc = compiled(needs={"libc.so.6": ""})
    musl = compiled("void qsort_r(void); void f(void) { qsort_r(); }", needs={"libc.musl-x86_64.so.1": ""})
    assert_found(check(MUSL, {"app/a.so": glibc}), MISMATCH, "linked to glibc")
    assert_found(check(GLIBC, {"app/a.so": musl}), MISMATCH, "linked to musl")
    assert_found(check("py3-none-musllinux_1_1_x86_64", {"app/a.so": musl}), MISMATCH, "qsort_r")
    assert not check(MUSL, {"app/a-gnu.so": glibc, "app/a-musl.so": musl})


@on_linux
def test_an_absent_library_is_one_finding(check):
    files = dict.fromkeys(["app/a.so", "app/b.so"], compiled(needs=HELPER))
    assert_found(check(GLIBC, files), MISSING, "libhelper.so.1 is needed by app/a.so, app/b.so")
    assert_found(check(GLIBC, files, needs=["bee"]), DOUBTFUL, "a dependency")
    assert_found(check(GLIBC, files, needs=["bee; extra == 'test'"]), MISSING, "libhelper")
    assert_found(check(GLIBC, {"app/a.so": compiled(needs={"libcuda.so.1": ""})}), DOUBTFUL, "a driver")
    assert not check("py3-none-linux_x86_64", files)


@on_linux
def test_rpath_is_inherited_and_runpath_is_not(check):
    def files(tags):
        first = compiled(
            needs={"libmiddle.so": ""}, flags=["-Wl,-rpath,$ORIGIN/../app.libs", f"-Wl,--{tags}-new-dtags"]
        )
        bundled = {"app.libs/libmiddle.so": compiled(needs=HELPER), "app.libs/libhelper.so.1": compiled()}
        return {"app/a.so": first, **bundled}

    assert not check(GLIBC, files("disable"))
    assert_found(check(GLIBC, files("enable")), MISSING, "does not look for it at app.libs/libhelper.so.1")
    assert not check(MUSL, files("enable"))


@on_linux
def test_a_library_that_the_package_preloads(check):
    files = {"app/a.so": compiled(needs=HELPER), "app/deps/libhelper.so.1": compiled()}
    assert_found(check(GLIBC, files), MISSING, "libhelper.so.1")
    assert not check(GLIBC, {**files, "app/__init__.py": "ctypes.CDLL(HERE / 'deps/libhelper.so.1')"})
    assert_found(check(GLIBC, {**files, "app/__init__.py": "ctypes.CDLL(name)"}), DOUBTFUL, "loads it first")


def test_the_macos_loader(check):
    bundled = {"app/.dylibs/b.dylib": mach_o(needs=["@rpath/c.dylib"]), "app/.dylibs/c.dylib": mach_o()}
    needs = ["@loader_path/.dylibs/b.dylib", "/usr/lib/libSystem.B.dylib"]
    sound = mach_o(needs=needs, weak=["/opt/d.dylib"], rpath=["@loader_path/.dylibs"])
    assert not check(MAC, {"app/a.so": sound, **bundled})
    assert_found(check(MAC, {"app/a.so": mach_o(needs=needs), **bundled}), MISSING, "@rpath/c.dylib")
    assert_found(check(MAC, {"app/a.so": mach_o(needs=["/opt/lib/e.dylib"])}), MISSING, "/opt/lib/e.dylib")


def test_the_windows_loader(check):
    files = {"app/a.pyd": pe(needs=["KERNEL32.dll", "python3.dll", "Helper.dll"])}
    assert_found(check(WINDOWS, files), MISSING, "helper.dll")
    assert not check(WINDOWS, {**files, "app/HELPER.dll": pe()})
    files["app.libs/helper.dll"] = pe()
    assert_found(check(WINDOWS, files), MISSING, "app.libs/helper.dll")
    assert not check(WINDOWS, {**files, "app/__init__.py": "os.add_dll_directory(ROOT / 'app.libs')"})


def test_the_libraries_of_one_installer_are_one_warning(check):
    files = {"app/a.pyd": pe(needs=["MSVCP140.dll", "VCOMP140.dll"])}
    assert_found(check(WINDOWS, files), DOUBTFUL, "Redistributable may bring it, with vcomp140.dll")


def elf_extension(symbol):
    return {"app/a.abi3.so": compiled(f"void {symbol}(void); void f(void) {{ {symbol}(); }}")}


@pytest.mark.parametrize(
    ("system", "files"),
    [
        pytest.param("manylinux_2_17_x86_64", elf_extension, marks=on_linux),
        ("macosx_11_0_arm64", lambda symbol: {"app/a.abi3.so": mach_o(imports=[symbol])}),
        ("win_amd64", lambda symbol: {"app/a.pyd": pe(needs=["python3.dll"], symbol=symbol)}),
    ],
)
def test_the_stable_abi(check, system, files):
    assert_found(check(f"cp38-abi3-{system}", files("PyCode_NewEmpty")), MISMATCH, "PyCode_NewEmpty from outside")
    assert_found(check(f"cp38-abi3-{system}", files("PyType_GetName")), MISMATCH, "(stable from 3.11)")
    assert not check(f"cp311-abi3-{system}", files("PyType_GetName"))
    assert not check(f"cp38-abi3-{system}", files("PyType_GetName"), python=">=3.11")
    assert not check(f"cp38-cp38-{system}", files("PyCode_NewEmpty"))


def test_an_extension_that_is_linked_to_one_pythons_dll(check):
    files = {"app/a.pyd": pe(needs=["python312.dll"])}
    assert not check("cp312-cp312-win_amd64", files)
    assert_found(check("cp312-abi3-win_amd64", files), MISMATCH, "python312.dll")
    assert_found(check("cp313-cp313-win_amd64", files), MISMATCH, "python312.dll")


BUILDS = [
    pytest.param(GLIBC, lambda: compiled(CALLS_G, needs={"libc.so.6": "GLIBC_2.17"}), marks=on_linux),
    (MAC, lambda: mach_o(needs=["/usr/lib/libz.dylib"], imports=["PyList_New"])),
    (WINDOWS, lambda: pe(needs=["python3.dll"])),
]


@pytest.mark.parametrize(("tag", "build"), BUILDS)
def test_a_truncated_binary_is_a_finding(check, tag, build):
    whole = build()
    assert not check(tag, {"app/a.bin": whole})
    assert_found(check(tag, {"app/a.bin": whole[: len(whole) // 2]}), "error wheel-malformed", "app/a.bin")


@pytest.mark.parametrize(("tag", "build"), BUILDS)
def test_no_damage_escapes_as_an_exception(scan, tag, build):
    whole = build()
    codes = set()
    for position in range(0, min(len(whole), 600), 7):
        damaged = whole[:position] + b"\xff" * 4 + whole[position + 4 :]
        codes |= {finding.code for finding in native_findings(scan(tag, {"app/a.bin": damaged}))}
    assert "wheel-malformed" in codes


def test_a_large_binary_is_not_held_in_memory(check, scan):
    assert not check(MAC, {"app/a.dylib": mach_o()})  # imports the reader
    archive = scan(MAC, {"app/a.dylib": mach_o(macos=(14, 0)) + bytes(2**25)})
    tracemalloc.start()
    found = list(native_findings(archive))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found and peak < 2**23


@on_linux
def test_auditwheel_adds_only_what_was_not_found(scan):
    def audited(library, version):
        files = {"app/a.so": compiled(CALLS_G, needs={"libc.so.6": "", library: version})}
        with contextlib.closing(Runner()) as runner:
            return list(_audit_tags(runner, scan(GLIBC, files)))

    assert not audited("libc.so.6", "GLIBC_2.25")
    [finding] = audited("libcuda.so.1", "")
    assert "auditwheel finds it fit only for linux_x86_64" in finding.message
