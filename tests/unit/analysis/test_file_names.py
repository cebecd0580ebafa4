"""File names that a target cannot hold."""

import pytest
from kit import wheel

from wheelproof.analysis.file_names import name_faults, unportable_names
from wheelproof.dist.archive import open_archive
from wheelproof.formats.wheelfile import read_wheel
from wheelproof.model.targets import Target

SYSTEMS = ("win32", "darwin", "linux")


@pytest.mark.parametrize(
    ("paths", "systems"),
    [
        (["app/12:30.xml"], ["win32"]),
        (["app/what?/a", "app/what?/b"], ["win32"]),
        (["app/a\tb"], ["win32"]),
        (["app/aux.py"], ["win32"]),
        (["app/Com1.tar.gz"], ["win32"]),
        (["app/nul/a.py"], ["win32"]),
        (["app/etc./a"], ["win32"]),
        (["app/a "], ["win32"]),
        (["app/" + "a" * 256], SYSTEMS),
        (["app/" + "é" * 128], ["linux"]),
        (["app/Table.py", "app/table.py"], ["win32", "darwin"]),
        (["App/a.py", "app/a.py", "app/b.py"], ["win32", "darwin"]),
        (["app/Data", "app/data/a"], ["win32", "darwin"]),
        (["app/caf\u00e9", "app/cafe\u0301"], ["darwin"]),
        (["app/stra\u00dfe", "app/strasse"], ["darwin"]),
        (["app/auxiliary.py", "app/com10", "app/my.con", "app/.keep", "app/a b", "app/" + "a" * 255], []),
    ],
)
def test_one_fault_for_each_system_that_cannot_hold_the_names(paths, systems):
    assert [system for system in SYSTEMS for _ in name_faults(paths, system)] == list(systems)


def test_many_names_that_break_one_rule_are_one_fault():
    [fault] = name_faults(["app/1:1", "app/1:2", "app/1:3"], "win32")
    assert "app/1:1" in fault.message
    assert "2 more paths" in fault.message


def test_a_collision_is_one_finding_for_the_targets_that_have_it(tmp_path):
    package = wheel("app", files={"app/a.txt": "", "app-1.0.data/purelib/app/A.txt": ""})
    (tmp_path / package.filename).write_bytes(package.content)
    archive = open_archive(read_wheel(tmp_path / package.filename))
    targets = [Target.parse(f"3.12 {platform}") for platform in ("linux", "macos", "windows")]
    [finding] = unportable_names(archive, targets)
    assert finding.code == "not-portable"
    assert finding.targets == ("3.12 macosx_14_0_arm64", "3.12 win_amd64")
