"""The files that `prove` takes, builds, compares and keeps."""

from kit import sdist, wheel
from kit.packages import source_tree


def test_building_writes_only_the_files_that_passed(project):
    for name, content in source_tree(wheel("demo")).items():
        project.write(name, content)
    pyproject = project.root / "pyproject.toml"
    pyproject.write_text(pyproject.read_text() + "[tool.wheelproof]\npublish = false\n")
    before = set(project.snapshot())
    project("prove", "--out", "dist").clean()
    assert len(set(project.snapshot()) - before) == 2


def test_a_damaged_sdist_hides_no_other_fault_and_nothing_is_kept(project):
    project.put(wheel("demo", files={"demo/__init__.py": "1 / 0"}))
    project.write("dist/demo-1.0.tar.gz", sdist("demo").content[:100])
    report = project("prove", "dist", "--out", "kept").report
    assert {"wheel-malformed", "import-failed"} <= {finding["code"] for finding in report["findings"]}
    assert not any("kept" in str(path) for path in project.snapshot())


def test_a_wheelhouse_that_drops_a_platform(project, index):
    tags = ["cp311-cp311-win_amd64", "cp311-cp311-win_arm64", "cp311-cp311-macosx_11_0_arm64"]
    index.publish(*(wheel("demo", "0.9", tag=tag) for tag in tags))
    for tag in tags[:2]:
        project.put(wheel("demo", tag=tag))
    findings = project("prove", "dist").report["findings"]
    (dropped,) = [finding for finding in findings if finding["code"] == "wheel-missing"]
    assert dropped["severity"] == "warning"
    assert dropped["targets"] == ["3.11 macosx_14_0_arm64"]
