"""Each finding about a lock, and sound locks that only look odd."""

import json
from datetime import UTC, datetime

import pytest
from kit import HERE, entry, sdist, wheel

STRAY = "5e" * 32
LINUX, WINDOWS = "py3-none-manylinux_2_17_x86_64", "py3-none-win_amd64"


def test_every_defect_comes_in_one_run_at_its_line_and_merged_across_targets(index, project):
    oak, elm = index.publish(wheel("oak", needs=["fir; os_name == 'nt'"]), wheel("elm", yanked="loses data"))
    ash, _ = index.publish(wheel("ash", python="<3.12"), wheel("yew"))
    text = entry(oak) + entry(elm) + entry(ash, extra_hash=STRAY) + "yew==1.0\n"
    outcome = project.verify(text, *"--python 3.9 --python 3.12 --platform linux --platform windows".split())
    assert [(f["line"], f["code"], len(f["targets"])) for f in outcome.report["findings"]] == [
        (1, "dependency-missing", 2),
        (3, "yanked", 4),
        (5, "hash-unknown", 4),
        (5, "python-excluded", 2),
        (8, "hash-missing", 4),
    ]
    assert all(finding["hint"] for finding in outcome.report["findings"])


def test_a_stray_hash_is_traced_to_its_owner(index, project):
    old, new, elm = index.publish(wheel("oak"), wheel("oak", "2.0"), wheel("elm"))
    project.verify(entry(new, old)).only("hash-unknown", old.filename)
    project.verify(entry(new, elm) + entry(elm)).only("hash-unknown", elm.filename)


def test_a_missing_package_is_one_finding_however_many_need_it(index, project):
    oak, elm = index.publish(wheel("oak", needs=["fir"]), wheel("elm", needs=["fir>=2"]))
    assert project.verify(entry(oak) + entry(elm)).only("dependency-missing", "oak", "elm")["package"] == "fir"


@pytest.mark.parametrize(
    ("tag", "python", "platform", "fits"),
    [
        ("cp38-abi3-manylinux2014_aarch64", "3.14", "manylinux_2_28_aarch64", True),
        ("cp38-abi3-manylinux2014_aarch64", "3.14t", "manylinux_2_28_aarch64", False),
        ("cp314-cp314t-win_arm64", "3.14t", "win_arm64", True),
        ("cp314-cp314t-win_arm64", "3.14", "win_arm64", False),
        ("py3-none-musllinux_1_1_x86_64", "3.8", "musllinux_1_2_x86_64", True),
        ("py3-none-musllinux_1_1_x86_64", "3.8", "linux", False),
        ("py3-none-manylinux_2_31_x86_64", "3.12", "linux", False),
        ("py3-none-macosx_10_13_universal2", "3.12", "macosx_13_0_x86_64", True),
        ("py3-none-macosx_15_0_arm64", "3.12", "macos", False),
    ],
)
def test_tags_are_judged_for_the_target_alone(index, project, tag, python, platform, fits):
    outcome = project.verify(entry(index.publish(wheel("oak", tag=tag))), "--python", python, "--platform", platform)
    assert outcome.found == ([] if fits else ["no-installable-file"])


def test_metadata_comes_from_the_file_that_the_target_takes(index, project):
    text = entry(*index.publish(wheel("oak", tag=LINUX), wheel("oak", needs=["fir"], tag=WINDOWS)))
    finding = project.verify(text, "--platform", "linux", "--platform", "windows").only("dependency-missing", "fir")
    assert finding["targets"] == [f"{HERE} win_amd64"]


def test_a_yank_counts_only_for_the_file_that_would_be_taken(index, project):
    text = entry(*index.publish(wheel("oak", tag=LINUX), wheel("oak", tag=WINDOWS, yanked="")))
    project.verify(text, "--platform", "linux").clean()
    project.verify(text, "--platform", "windows").only("yanked", "no reason given")


def test_a_patch_release_is_exact_and_a_series_is_late(index, project):
    text = entry(index.publish(wheel("oak", python=">=3.11.4")))
    project.verify(text, "--python", "3_11").clean()
    project.verify(text, "--python", "3.11.2").only("python-excluded", ">=3.11.4")


def test_invalid_metadata_is_treated_as_pip_treats_it(index, project):
    project.verify(entry(index.publish(wheel("oak", python=">=3.6.*")))).clean()
    project.verify(entry(index.publish(wheel("elm", needs=["fir>=1.*"])))).only("no-installable-file", "fir>=1.*")


def test_an_sdist_is_read_but_never_built(index, project):
    static, dynamic = index.publish(sdist("oak", needs=["fir"]), sdist("elm", needs=["fir"], static=False))
    assert project.verify(entry(static)).found == ["dependency-missing", "warning sdist-only"]
    assert project.verify(entry(dynamic)).found == ["warning sdist-only", "warning unverified"]


def test_binary_options_change_which_file_counts(index, project):
    source, built = index.publish(sdist("oak"), wheel("oak"))
    project.verify("--no-binary oak\n" + entry(source, built)).clean()
    project.verify("--only-binary :all:\n" + entry(source)).only("no-installable-file", "oak")
    project.verify(entry(source)).only("warning hash-incomplete", "oak")


def test_inputs_supply_extras_and_tell_what_is_unused(index, project):
    needs = ["fir; extra == 'fast'", "yew; python_version < '3.9'"]
    oak, fir, yew = index.publish(wheel("oak", needs=needs, extras=["fast"]), wheel("fir"), wheel("yew"))
    project.write("a.in", "oak[fast]\n")
    project.verify(entry(oak), "--input", "a.in").only("dependency-missing", "oak[fast]", "fir")
    project.write("a.in", "oak\n")
    project.verify(entry(oak) + entry(fir) + entry(yew), "--input", "a.in").only("warning unused-pin", "fir")


def test_an_empty_lock_never_passes_in_silence(project):
    project.write("a.in", "oak\n")
    project.verify("# nothing\n", "--input", "a.in").only("lock-invalid", "no pins")
    project.verify("").only("warning unverified", "no pins")


def test_includes_and_constraints_keep_their_own_files_and_lines(index, project):
    oak, elm = index.publish(wheel("oak"), wheel("elm", yanked="no"))
    project.write("more/base.txt", "-c limits.txt\n" + entry(elm))
    project.write("more/limits.txt", "oak>1\n")
    findings = project.verify("-r more/base.txt\n" + entry(oak)).report["findings"]
    assert [(f["code"], f["file"], f["line"]) for f in findings] == [
        ("yanked", "more/base.txt", 2),
        ("dependency-conflict", "pins.txt", 2),
    ]


def test_a_constraints_file_with_hashes_pins_as_it_does_for_pip(index, project):
    oak, fir, idle = index.publish(wheel("oak", needs=["fir"]), wheel("fir"), wheel("idle", yanked="unused"))
    project.write("frozen.txt", entry(oak) + entry(fir) + entry(idle))
    project.verify("-c frozen.txt\noak\n").clean()
    assert project.pip_accepts("pins.txt")


def test_direct_urls_and_folders(index, project):
    oak, elm, fir = index.publish(wheel("oak")), wheel("elm"), wheel("fir")
    project.put(fir, "vendor")
    remote = f"oak @ {index.file_url(oak)}"
    project.verify(
        entry(oak, head=remote) + entry(elm, head=f"./{project.put(elm)}") + "-f vendor\n" + entry(fir)
    ).clean()
    project.verify(f"{remote}#sha256={oak.digest()}\n").clean()
    project.verify(entry(elm, head=remote)).only("hash-mismatch", oak.digest())
    project.verify(entry(oak, head=remote.replace("1.0", "1.1"))).only("not-found", "oak")


def test_sha512_hashes_are_computed_when_the_index_lists_none(index, project):
    oak = index.publish(wheel("oak"))
    project.verify(f"oak==1.0 --hash=sha512:{oak.digest('sha512')}\n").clean()
    project.verify(f"oak==1.0 --hash=sha512:{STRAY * 2}\n").only("hash-unknown")


@pytest.mark.parametrize(
    ("name", "header", "target"),
    [
        ("a.txt", "# This file is autogenerated by pip-compile with Python 3.9\n", "3.9 "),
        ("a.txt", "#  uv pip compile --python-version 3.10 --python-platform windows\n", "3.10 win_amd64"),
        ("requirements_lock_3_13.txt", "", "3.13 "),
        ("a.txt", "", f"{HERE} "),
    ],
)
def test_targets_come_from_the_header_then_the_name(index, project, name, header, target):
    project.write(name, header + entry(index.publish(wheel("oak"))))
    assert project("verify", name).clean().report["steps"][0]["targets"][0].startswith(target)


@pytest.mark.parametrize("form", ["json", "html"])
def test_project_status(index, project, form):
    index.form, text = form, entry(index.publish(wheel("oak")))
    index.statuses["oak"] = "deprecated"
    project.verify(text).only("warning project-status", "deprecated")
    index.statuses["oak"], index.projects["oak"] = "quarantined", []
    project.verify(text).only("project-status", "quarantined")


def test_deep_downloads_again_and_believes_the_file_over_its_sidecar(index, project):
    oak = index.publish(wheel("oak", needs=["fir"]))
    oak.metadata = wheel("oak").metadata
    project.verify(entry(oak)).clean()
    project.verify(entry(oak), "--deep").only("dependency-missing", "fir")
    oak.served = wheel("oak").content
    project.verify(entry(oak), "--deep").only("hash-mismatch", oak.filename)


def test_min_age(index, project):
    oak = index.publish(wheel("oak"))
    project.verify(entry(oak), "--min-age", "7d").clean()
    oak.uploaded = datetime.now(UTC).isoformat()
    project.verify(entry(oak), "--min-age", "7d").only("too-new", "oak")
    oak.uploaded = None
    project.verify(entry(oak), "--min-age", "7d").stopped(3, "upload times")


def test_audit_reads_the_release_json_and_takes_silence_for_unchecked(index, project):
    text = entry(index.publish(wheel("oak")))
    project.verify(text, "--audit").stopped(3, "not checked")
    flaw = {"id": "PYSEC-0-1", "aliases": ["CVE-0-1"], "details": "Overflows.", "summary": None, "fixed_in": ["1.1"]}
    flaws = [flaw, {**flaw, "id": "GHSA-same"}, {"id": "OLD-1", "withdrawn": "2024-01-01T00:00:00Z"}]
    index.documents["/pypi/oak/1.0/json"] = json.dumps({"info": {}, "vulnerabilities": flaws}).encode()
    assert "1.1" in project.verify(text, "--audit").only("vulnerable", "PYSEC-0-1", "Overflows")["hint"]
    index.documents["/pypi/oak/1.0/json"] = b'{"info": {}, "vulnerabilities": []}'
    project.verify(text, "--audit").clean()
    index.documents["/pypi/oak/1.0/json"] = b'{"info": {}}'
    project.verify(text, "--audit").stopped(3, "not checked")


def test_another_tools_pylock(index, project):
    oak = index.publish(wheel("oak", needs=["fir"]))
    wheels = f'wheels = [{{url = "{index.file_url(oak)}", hashes = {{sha256 = "{oak.digest()}"}}}}]'
    top = 'lock-version = "1.0"\ncreated-by = "other"\nrequires-python = ">=3.10"\ndefault-groups = ["dev"]\n'
    package = f'[[packages]]\nname = "oak"\nmarker = "\'dev\' in dependency_groups"\n{wheels}\n'
    project.write("pylock.toml", top + package)
    assert project("verify", "pylock.toml").only("dependency-missing", "fir")["line"] == 5
    project("verify", "pylock.toml", "--python", "3.9").only("python-excluded", ">=3.10")
    project.write("pylock.toml", top + package.replace(oak.digest(), index.publish(sdist("oak")).digest()))
    assert "hash-mismatch" in project("verify", "pylock.toml").found
    project.write("pylock.toml", top + "[[packages]\n")
    assert project("verify", "pylock.toml").only("lock-invalid")["line"] == 5


def test_the_fix_for_a_lock_of_unknown_origin_names_that_lock(index, project):
    index.publish(wheel("elm"))
    project.write("theirs.txt", entry(index.publish(wheel("oak", needs=["elm"]))))
    finding = project("verify", "theirs.txt").only("dependency-missing")
    assert "`wheelproof lock INPUT --output theirs.txt" in finding["hint"]
    project.write("theirs.in", "oak\n")
    finding = project("verify", "theirs.txt").only("dependency-missing")
    assert "`wheelproof lock theirs.in --output theirs.txt" in finding["hint"]
