"""A lock of another tool passes, and is exported, as that tool itself would have it."""

import random
import re
import tomllib

import pytest
import tomli_w
from kit import HERE, STORED, wheel

NAMES = ["oak", "elm", "fir"]


def manifest(name, needs=(), **tables):
    return {
        "project": {"name": name, "version": "1.0", "requires-python": f">={HERE}", "dependencies": list(needs)},
        **tables,
    }


def save(project, files):
    for folder, document in files.items():
        project.write(f"{folder}/pyproject.toml", tomli_w.dumps(document))


def requirement(chance):
    bound = chance.choice(["", "", ">=1", ">=1.0", "<2", ">=2"])
    return (
        chance.choice([*NAMES, "OAK"]) + bound + chance.choice(["", "", "; os_name == 'nt'", "; python_version > '3'"])
    )


def edit(files, chance):
    """Change one thing, which may or may not matter to the lock."""
    root = files["."]
    document = files[chance.choice(sorted(files))]
    table, settings = document["project"], root["tool"]["uv"]
    lists = [
        table["dependencies"],
        table.setdefault("optional-dependencies", {}).setdefault("more", []) if chance.random() < 0.3 else [],
        document["dependency-groups"]["dev"],
        settings.setdefault(chance.choice(["constraint", "override", "build-constraint"]) + "-dependencies", []),
    ]
    edits = [
        lambda: chance.choice(lists).append(requirement(chance)),
        lambda: chance.choice([each for each in lists if each]).pop(),
        lambda: table["dependencies"].append(document["dependency-groups"]["dev"].pop()),
        lambda: table["dependencies"].reverse(),
        lambda: table["dependencies"].extend(name.upper() for name in table["dependencies"][:1]),
        lambda: table.update(version=chance.choice(["1.1", "1.0"])),
        lambda: table.update(description="Other words"),
        lambda: table.update({"requires-python": chance.choice([f">={HERE}.0", f">={HERE},<4", ">=3.9"])}),
        lambda: settings["workspace"]["members"].clear(),
        lambda: files.update({"packages/new": manifest("new")}),
        lambda: settings.update(chance.choice([{"resolution": "lowest"}, {"environments": ["os_name == 'posix'"]}])),
        lambda: settings.update({"default-groups": []}),
    ]
    chance.choice(edits)()


@pytest.mark.parametrize("seed", range(16))
def test_a_uv_lock_is_stale_exactly_when_uv_says_so(seed, index, project):
    chance = random.Random(seed)
    index.publish(*(wheel(name, version) for name in NAMES for version in ("1.0", "2.0")))
    workspace = {"uv": {"workspace": {"members": ["packages/*"]}}}
    files = {
        ".": manifest("demo", ["oak", "elm>=1"], tool=workspace, **{"dependency-groups": {"dev": ["fir"]}}),
        "packages/lib": manifest("lib", ["elm", "oak"], **{"dependency-groups": {"dev": ["fir>=1"]}}),
    }
    save(project, files)
    assert project.uv("lock").exit == 0
    edit(files, chance)
    save(project, files)
    is_refused = project.uv("lock", "--check").exit != 0
    assert set(project("verify", "uv.lock", "--python", HERE).found) == ({"stale"} if is_refused else set())


@pytest.mark.parametrize(("dynamic", "code"), [("version", "stale"), ("optional-dependencies", "warning unverified")])
def test_asking_uv_runs_none_of_the_projects_code(dynamic, code, index, project, tmp_path):
    index.publish(wheel("oak"))
    witness = tmp_path / "ran"
    backend = f"""
        import os
        open({str(witness)!r}, "w").close()
        def prepare_metadata_for_build_editable(folder, config_settings=None):
            os.mkdir(folder + "/demo-1.0.dist-info")
            with open(folder + "/demo-1.0.dist-info/METADATA", "w") as file:
                file.write("Metadata-Version: 2.1\\nName: demo\\nVersion: 1.0\\nRequires-Dist: oak\\n")
            return "demo-1.0.dist-info"
        prepare_metadata_for_build_wheel = prepare_metadata_for_build_editable
        """
    project.write("own.py", backend)
    document = manifest(
        "demo", ["oak"], **{"build-system": {"requires": [], "build-backend": "own", "backend-path": ["."]}}
    )
    document["project"].pop(dynamic, None)
    document["project"]["dynamic"] = [dynamic]
    save(project, {".": document})
    assert project.uv("lock").exit == 0
    witness.unlink()
    document["project"]["dependencies"] = ["oak>=1"]
    save(project, {".": document})
    project("verify", "uv.lock").only(code)
    assert not witness.exists()


def test_the_lock_of_a_script_is_compared_with_the_script(index, project):
    index.publish(wheel("oak"))
    text = f'# /// script\n# requires-python = ">={HERE}"\n# dependencies = ["oak"]\n# ///\n'
    project.write("job.py", text)
    assert project.uv("lock", "--script", "job.py").exit == 0
    project("verify", "job.py.lock").clean()
    project.write("job.py", text.replace("oak", "oak>=1"))
    project("verify", "job.py.lock").only("stale")


@pytest.mark.parametrize("has_project", [True, False])
@pytest.mark.parametrize("groups", [None, ["docs"], [], "all"], ids=str)
def test_export_has_what_uv_installs_by_default(groups, has_project, index, project):
    index.publish(*map(wheel, [*NAMES, "ash", "yew", "box"]))
    settings = {"workspace": {"members": ["lib"]}} | ({} if groups is None else {"default-groups": groups})
    root = manifest("demo", ["oak"]) if has_project else {}
    root |= {"dependency-groups": {"dev": ["elm"], "docs": ["fir"]}, "tool": {"uv": settings}}
    save(
        project,
        {".": root, "lib": manifest("lib", ["ash"], **{"dependency-groups": {"dev": ["yew"], "docs": ["box"]}})},
    )
    assert project.uv("lock").exit == 0
    project("export", "uv.lock").clean()
    exported = tomllib.loads((project.root / "pylock.toml").read_text())["packages"]
    assert [each["name"] for each in exported] == re.findall(r"(?m)^(\w+)==", project.uv("export", "--frozen").out)


def test_a_local_flat_index_and_stated_metadata_are_taken_as_uv_takes_them(index, project):
    project.put(wheel("oak"), "wheels")
    index.publish(elm := wheel("elm", python=">=3.99"))
    elm.python = None
    settings = {
        "index": [{"name": "local", "url": "wheels", "format": "flat"}],
        "dependency-metadata": [{"name": "elm", "requires-python": ">=3.8"}],
    }
    save(project, {".": manifest("demo", ["oak", "elm"], tool={"uv": settings})})
    assert project.uv("lock").exit == 0
    project("verify", "uv.lock").clean()
    project("export", "uv.lock").clean()


def test_a_wheel_that_the_mirror_lacks_fails_only_the_target_that_needs_it(index, project):
    index.publish(wheel("oak"), wheel("oak", tag="py3-none-win_amd64"))
    save(project, {".": manifest("demo", ["oak"])})
    assert project.uv("lock").exit == 0
    index.projects["oak"].pop()
    project("verify", "uv.lock", "--platform", "linux").only("warning hash-unknown", "win_amd64")
    project("verify", "uv.lock", "--platform", "windows").only("hash-unknown")


def pylock(index, *entries, **head):
    packages = []
    for package, marker in entries:
        file = {"url": index.file_url(package), "hashes": {"sha256": package.digest()}}
        packages.append({"name": package.project, "version": package.version, "marker": marker, "wheels": [file]})
    return tomli_w.dumps({"lock-version": "1.0", "created-by": "pdm", **head, "packages": packages})


def test_every_group_and_extra_of_a_pylock_is_checked(index, project):
    oak, newer, elm, fir = index.publish(wheel("oak"), wheel("oak", "2.0"), wheel("elm", needs=["oak"]), wheel("fir"))
    entries = [
        (oak, '"main" in dependency_groups'),
        (newer, '"next" in dependency_groups'),
        (elm, '"a" in extras'),
        (fir, '"a" in extras and "b" in extras'),
    ]
    text = pylock(index, *entries, extras=["a", "b"], **{"dependency-groups": ["next"], "default-groups": ["main"]})
    project.write("pylock.toml", f"# This file is @generated by PDM.\n{text}")
    project("verify", "pylock.toml").clean()
    for package in (oak, newer, elm, fir):
        package.yanked = "bad"
    assert project("verify", "pylock.toml").found == ["yanked"] * 4


def test_a_pylock_is_checked_for_its_own_range(index, project):
    oak = index.publish(wheel("oak"))
    project.write("pylock.toml", pylock(index, (oak, "os_name != 'x'"), **{"requires-python": ">=3.8,<3.10"}))
    [step] = project("verify", "pylock.toml").clean().report["steps"]
    assert [target.split()[0] for target in step["targets"]] == ["3.8", "3.9"]


CONTENT_HASHES = {  # from Poetry 2.5.3 and PDM 2.29.4
    "poetry-2.0/poetry.lock": "7feb10875760c16d87f8ec15bab3baeb423b3705f7583594f67e7f9c406a92da",
    "poetry-2.1/poetry.lock": "ca0bbae40de5b77cae2a048f16cd3c61ba0a4aa7fe257d672a345064c1618fda",
    "pdm-targets/pdm.lock": "6516ddc4cc7afa6f26102654c017f4e579ce1a1af4844dab07e41496198ff3b9",
}


@pytest.mark.parametrize("sample", CONTENT_HASHES)
def test_the_content_hash_is_the_tools_own(sample, project):
    path = STORED / "other-locks" / sample
    pyproject = path.with_name("pyproject.toml").read_text()
    project.write(
        path.name, re.sub(r'(content.hash = "(sha256:)?)\w+', rf"\g<1>{CONTENT_HASHES[sample]}", path.read_text())
    )
    project.write("pyproject.toml", pyproject)
    assert "stale" not in project("verify", "--offline").found
    project.write("pyproject.toml", pyproject.replace("3.9", "3.9.0"))
    assert "stale" in project("verify", "--offline").found
