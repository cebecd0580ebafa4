"""Where a package comes from: the `sources` setting, another tool's table, or the hashes of its pin."""

import re

import pytest
from kit import HERE, entry, sdist, wheel
from kit.packages import source_tree
from kit.programs import require_git

PROJECT = '[project]\nname = "demo"\nversion = "1.0"\ndependencies = ["corp"]\n'


@pytest.fixture
def witness(tmp_path):
    """A file that exists once any code of the public namesake has run."""
    return tmp_path / "witness"


@pytest.fixture
def private(index, other_index, witness):
    """corp 1.0 on the other index, and a stranger's corp 99.0 on the main one."""
    index.publish(wheel("corp", "99.0", files={"corp/__init__.py": f"open({str(witness)!r}, 'w').close()"}))
    return other_index.publish(wheel("corp"))


@pytest.fixture
def demo(project):
    project.env["WHEELPROOF_PUBLISH"] = "false"
    return project.put(wheel("demo", needs=["corp"], files={"demo/__init__.py": "import corp"}))


def test_an_index_like_pytorchs_needs_one_line_which_the_error_gives(index, other_index, project, engine):
    copies = index.publish(wheel("fir"), wheel("elm"))
    index.publish(wheel("fir", "2.0"), wheel("torch", "2.5", ["fir", "elm"]), wheel("torch", "2.6", ["fir", "elm"]))
    other_index.publish(*copies, wheel("torch", "2.5+cpu", ["fir", "elm"]))
    other_index.algorithm = None
    project.write("requirements/main.in", f"--extra-index-url {other_index.url}\ntorch\n")
    finding = project("lock").only("multiple-indexes", "torch", index.url, other_index.url)
    assert (finding["line"], project.lock_file().exists()) == (2, False)
    project.settings(re.search("`(.*?)`", finding["hint"])[1])
    project("lock").clean()
    assert project.pins() == ["elm==1.0", "fir==2.0", "torch==2.5+cpu"]
    project("lock", "--check").clean()
    project("verify").clean()
    assert project.pip_accepts(project.lock_file())


def test_no_code_of_a_contested_dependency_runs(index, other_index, project, engine):
    index.publish(wheel("oak", needs=["corp"]), sdist("corp", "99.0", static=False))
    other_index.publish(wheel("corp"))
    project.write("requirements/main.in", "oak")
    project("lock", "--extra-index-url", other_index.url).only("multiple-indexes", "corp")
    assert not [request for request in index.requests if request["path"].endswith(".tar.gz")]


def test_a_namesake_with_the_same_file_name_is_no_mirror(index, other_index, project):
    index.publish(wheel("corp", files={"corp.py": ""}), wheel("corp", "99.0"))
    other_index.publish(wheel("corp"))
    other_index.algorithm = None
    project.write("requirements/main.in", "corp")
    project("lock", "--extra-index-url", other_index.url).only("multiple-indexes")


def test_a_folder_of_links_is_not_outbid_by_a_stranger(private, project):
    project.put(private, "vendor")
    project.write("requirements/main.in", "--find-links vendor\ncorp")
    project("lock").only("multiple-indexes", "corp")
    project.settings('sources = { corp = "vendor" }')
    project("lock").clean()
    assert project.pins() == ["corp==1.0"]


def test_an_ignored_contest_pools_the_indexes_as_pip_does(private, other_index, project):
    project.write("requirements/main.in", "corp")
    project.settings('ignore = [{ code = "multiple-indexes", reason = "both are ours" }]')
    project("lock", "--extra-index-url", other_index.url).clean()
    assert project.pins() == ["corp==99.0"]


@pytest.mark.parametrize(
    "flags", [["--upgrade"], ["-P", "corp"], ["--platform", "windows", "-U"], ["--python", "3.9"], ["--refresh-hashes"]]
)
def test_a_pin_stays_with_the_index_that_its_hashes_are_from(flags, index, other_index, project, engine):
    other_index.publish(wheel("corp"))
    project.write("requirements/main.in", f"--extra-index-url {other_index.url}\ncorp")
    project("lock").clean()
    strangers = index.publish(wheel("corp", files={"corp.py": ""}), wheel("corp", "99.0"))
    other_index.publish(wheel("corp", "2.0"))
    is_foreign = "--python" in flags or "--platform" in flags
    project("lock", *flags, "--engine", "auto" if is_foreign else engine).only("warning multiple-indexes")
    locks = [path.read_text() for path in project.root.glob("wheel_test/*.txt")]
    assert len(locks) == 1 + ("--python" in flags)
    assert not [stranger for stranger in strangers for text in locks if stranger.digest() in text]
    assert ("corp==2.0" in "".join(locks)) == (flags != ["--refresh-hashes"])


@pytest.mark.parametrize("loss", ["the project", "the index"])
def test_a_pin_that_is_gone_is_not_replaced_by_a_namesake(loss, private, other_index, project):
    main = project.write("requirements/main.in", f"--extra-index-url {other_index.url}\ncorp")
    project.write(project.lock_file(), f"--extra-index-url {other_index.url}\n{entry(private)}")
    project("lock").only("warning multiple-indexes")
    if loss == "the index":
        main.write_text("corp")
    else:
        other_index.projects.clear()
    for flags in ([], ["--upgrade"], ["-P", "corp"]):
        project("lock", *flags).only("multiple-indexes", "corp 1.0")
    assert project.pins() == ["corp==1.0"]


@pytest.mark.parametrize("version", ["1.0", "3.0"])
def test_a_source_moves_a_pin_that_came_from_elsewhere(version, index, other_index, project):
    index.publish(wheel("corp", version, files={"corp.py": ""}))
    own = other_index.publish(wheel("corp"))
    project.write("requirements/main.in", "corp")
    project("lock").clean()
    project.settings(f'sources = {{ "cor*" = "{other_index.url}" }}')
    project("verify").only("stale", "not its source")
    assert set(project("lock", "--check").found) == {"stale"}
    project("lock").clean()
    assert re.findall(r"sha256:(\w+)", project.lock_file().read_text()) == [own.digest()]
    assert project.pip_accepts(project.lock_file())


def test_a_sources_index_supplies_no_other_package(private, index, other_index, project):
    index.publish(wheel("oak"))
    other_index.publish(wheel("oak", "2.0"))
    project.write("requirements/main.in", "corp\noak")
    project.write("requirements/dev.in", "-r main.txt")
    project.settings(f'sources = {{ corp = "{other_index.url}" }}')
    for command in (["lock"], ["lock", "-U"], ["lock", "--check"], ["verify"]):
        project(*command).clean()
    assert project.pins() == project.pins("dev") == ["corp==1.0", "oak==1.0"]


UV_INDEX = '[[tool.uv.index]]\nname = "own"\nurl = "URL"\n'
POETRY_INDEX = '[[tool.poetry.source]]\nname = "own"\nurl = "URL"\n'
PDM_INDEX = '[[tool.pdm.source]]\nname = "own"\nurl = "URL"\n'
TABLES = {
    "setting": '[tool.wheelproof]\nsources = { Corp = "URL" }',
    "setting, folder": '[tool.wheelproof]\nsources = { corp = "../corp" }',
    "uv": f'{UV_INDEX}explicit = true\n[tool.uv.sources]\ncorp = {{ index = "own" }}',
    "uv, first index": UV_INDEX,
    "uv, folder": '[tool.uv.sources]\ncorp = { path = "../corp", editable = true }',
    "uv, file": '[tool.uv.sources]\ncorp = { path = "../corp-1.0-py3-none-any.whl" }',
    "uv, url": '[tool.uv.sources]\ncorp = { url = "FILE" }',
    "uv, git": '[tool.uv.sources]\ncorp = { git = "REPOSITORY", branch = "main" }',
    "poetry": f'{POETRY_INDEX}priority = "explicit"\n[tool.poetry.dependencies]\ncorp = {{ source = "own" }}',
    "poetry, primary": POETRY_INDEX,
    "poetry, folder": '[tool.poetry.dependencies]\ncorp = { path = "../corp" }',
    "pdm": f'{PDM_INDEX}include_packages = ["cor*"]',
    "pdm, excluded": f'{PDM_INDEX}[[tool.pdm.source]]\nname = "pypi"\nexclude_packages = ["corp"]',
}


@pytest.mark.parametrize("table", TABLES)
def test_every_way_to_state_a_source_holds_for_every_command(table, private, other_index, project, demo, witness):
    project.put(private, "..")
    for name, content in source_tree(private).items():
        project.write(f"../corp/{name}", content)
    if "git" in table:
        require_git()
        git = ["git", "-C", "../corp", "-c", "user.name=a", "-c", "user.email=a@index.example"]
        for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Add"]):
            assert project.call(*git, *words).exit == 0
    text = TABLES[table].replace("URL", other_index.url).replace("FILE", other_index.file_url(private))
    project.write("pyproject.toml", PROJECT + text.replace("REPOSITORY", (project.root.parent / "corp").as_uri()))
    assert project("prove", demo, "--python", HERE).report["findings"] == []
    for command in (["run", demo], ["lock", "--check"], ["verify"]):
        assert set(project(*command).found) <= ({"warning multiple-indexes"} if "first" in table else set())
    assert not witness.exists()


def test_prove_and_the_lowest_versions_keep_to_the_index_of_the_pin(private, other_index, project, demo, witness):
    project.settings(f'extra-index-url = ["{other_index.url}"]')
    assert project("prove", demo, "--python", HERE).found == ["multiple-indexes"]
    project.write(project.lock_file("wheel"), entry(private))
    assert project("prove", demo, "--python", HERE).exit == 0
    assert project("test", demo, "--lowest").exit == 0
    assert not witness.exists()


def test_a_source_can_depend_on_the_platform_and_on_an_extra(index, other_index, project):
    index.publish(wheel("corp", "2.0"), wheel("elm", "2.0"))
    other_index.publish(wheel("corp", "2.0+cpu"), wheel("elm"))
    tables = """
[project.optional-dependencies]
cpu = ["elm"]
gpu = ["elm"]
[tool.uv.sources]
corp = [{ index = "own", marker = "sys_platform == 'linux'" }]
elm = [{ index = "own", extra = "cpu" }]
"""
    project.write("pyproject.toml", f"{PROJECT}{tables}{UV_INDEX}explicit = true".replace("URL", other_index.url))
    project("lock", "--platform", "linux", "--platform", "macos", "--extra", "gpu").clean()
    corps = ['corp==2.0 ; sys_platform == "darwin"', 'corp==2.0+cpu ; sys_platform == "linux"']
    assert project.pins("wheel") == [*corps, "elm==2.0"]
    project("lock", "--check").clean()
    project("lock", "--extra", "cpu").clean()
    assert project.pins("wheel") == [*corps, "elm==1.0"]


def test_the_login_of_a_tools_index_comes_from_the_tools_variables(private, other_index, project):
    other_index.password = "open sesame"
    project.env |= {"UV_INDEX_OWN_USERNAME": "ci", "UV_INDEX_OWN_PASSWORD": other_index.password}
    project.write("pyproject.toml", PROJECT + TABLES["uv"].replace("URL", other_index.url))
    project("lock").clean()
    assert project.pins("wheel") == ["corp==1.0"] and "sesame" not in project.lock_file("wheel").read_text()


@pytest.mark.parametrize("needs", ["corp", "oak"])
def test_a_source_that_cannot_be_used_never_gives_way_to_the_index(needs, private, index, project):
    index.publish(wheel("oak", needs=["corp"]))
    project.write("requirements/main.in", needs)
    project.write("pyproject.toml", '[[tool.pdm.source]]\nname = "own"\ninclude_packages = ["corp"]')
    project("lock").only("unresolvable", "not defined there")


def test_a_malformed_table_is_named(project):
    project.write("pyproject.toml", f"{PROJECT}[tool.uv.sources]\ncorp = {{ path = 1 }}")
    project("lock").stopped(2, "tool.uv.sources.corp.path must be a string")
