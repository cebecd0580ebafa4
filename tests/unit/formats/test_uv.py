"""Locks that uv writes are read as uv reads them."""

import copy
import json
import shutil
import sys
import tomllib

import pytest
from kit.packages import sdist, wheel
from uv import find_uv_bin

from wheelproof.formats.locks import uv
from wheelproof.formats.requirements import Reader
from wheelproof.model.origins import GitOrigin
from wheelproof.model.pins import parse_requirement
from wheelproof.model.targets import Target

TARGETS = [
    Target.parse(f"{python} {platform}")
    for python in ("3.9", "3.10", "3.11.0", "3.11", "3.13")
    for platform in ("linux", "macos", "windows")
]
EVERYTHING = ("--all-packages", "--all-extras", "--all-groups")


def declare(project, needs=(), more="", *, name="app", folder="."):
    head = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.9"\n'
    project.write(f"{folder}/pyproject.toml", f"{head}dependencies = {json.dumps(needs)}\n{more}")


def run_uv(project, *arguments):
    done = project.call(find_uv_bin(), *arguments, "--cache-dir", project.cache, "--python", sys.executable)
    assert done.exit == 0, done
    return done.out


def read(path):
    assert uv.matches(path, path.read_bytes())
    return uv.read(path, path.read_bytes(), Reader(path.parent))


def locked(project, *arguments, name="uv.lock"):
    run_uv(project, "lock", "--default-index", project.env["PIP_INDEX_URL"], *arguments)
    lock = read(project.root / name)
    assert lock.problems == ()
    return lock


def assert_exports(project, lock, *selection):
    flags = ("--frozen", "--offline", "--no-hashes", "--no-header", "--no-annotate", "--no-emit-local")
    lines = run_uv(project, "export", *flags, *selection).splitlines()
    exported = list(map(parse_requirement, lines))
    assert exported
    for target in TARGETS:
        expected = [(each.name, each.exact_version) for each in exported if target.matches(each.marker)]
        assert sorted((pin.name, pin.version) for pin in lock.active(target)) == sorted(expected), target


def named(lock):
    return {pin.name: pin for pin in lock.pins}


def test_forks_extras_groups_and_cycles(project, index):
    index.publish(
        wheel("oak", needs=["elm", "ash; extra == 'tall'", "yew; python_full_version <= '3.11'"], extras=["tall"]),
        wheel("elm", needs=["oak", "fir; sys_platform == 'win32'"]),
        wheel("elm", "2.0", needs=["oak[tall]; sys_platform == 'darwin'"], python=">=3.11"),
        *map(wheel, ["ash", "fir", "yew", "box", "bay"]),
    )
    more = "[project.optional-dependencies]\nhedge = ['box']\n[dependency-groups]\ndev = ['box', 'bay', 'oak']"
    declare(project, ["oak"], more)
    lock = locked(project)
    assert_exports(project, lock, *EVERYTHING)
    pins = named(lock)
    assert pins["fir"].marker == 'python_version < "3.11" and sys_platform == "win32"'
    assert (pins["oak"].groups, pins["box"].groups, pins["bay"].groups) == (set(), {"dev", "[hedge]"}, {"dev"})
    assert [str(via) for via in pins["oak"].via] == ["app", "elm"]
    assert pins["oak"].extras == set()
    assert (lock.requires_python, lock.default_groups, lock.alternatives) == (">=3.9", ("dev",), ())
    lines = (project.root / "uv.lock").read_text().splitlines()
    assert all(lines[pin.place.line] == f'name = "{pin.name}"' for pin in lock.pins)


def test_a_workspace_with_a_folder_and_a_dynamic_version(project, index):
    index.publish(*map(wheel, ["oak", "elm", "fir"]))
    sources = "[tool.uv.workspace]\nmembers = ['lib']\n[tool.uv.sources]\nside = {path = 'side'}"
    declare(project, ["side; sys_platform == 'linux'"], sources)
    declare(project, ["oak>=1"], "[dependency-groups]\ndocs = ['fir']", name="lib", folder="lib")
    declare(project, ["elm"], "[dependency-groups]\ndev = ['absent']", name="side", folder="side")
    lock = locked(project)
    assert_exports(project, lock, *EVERYTHING)
    assert [member.name for member in lock.members] == ["app", "lib", "side"]
    assert (lock.members[1].requires, lock.members[1].path) == (("oak>=1",), project.root / "lib")
    path = project.root / "uv.lock"
    path.write_text(path.read_text().replace('name = "lib"\nversion = "1"\n', 'name = "lib"\n'))
    assert read(path).members[1].version is None


def test_groups_of_a_workspace_that_is_no_project(project, index):
    index.publish(wheel("oak"), wheel("elm"), wheel("elm", "2.0", python=">=3.11"))
    project.write("pyproject.toml", "[tool.uv.workspace]\nmembers = ['lib']\n[dependency-groups]\ndev = ['elm']")
    declare(project, ["oak"], name="lib", folder="lib")
    lock = locked(project)
    assert [str(pin) for pin in lock.active(TARGETS[0])] == ["elm 1.0", "oak 1.0"]
    assert [str(pin) for pin in lock.active(TARGETS[-1])] == ["elm 2.0", "oak 1.0"]
    assert named(lock)["elm"].groups == {"dev"}


def test_a_script(project, index):
    index.publish(wheel("oak", needs=["elm; os_name == 'nt'"]), wheel("elm"))
    project.write("job.py", "# /// script\n# requires-python = '>=3.9'\n# dependencies = ['oak']\n# ///\n")
    assert_exports(project, locked(project, "--script", "job.py", name="job.py.lock"), "--script", "job.py")


def test_each_side_of_a_conflict_is_a_lock(project, index):
    index.publish(wheel("oak", needs=["elm"]), wheel("box"))
    index.publish(*(wheel(name, version) for name in ("elm", "fir") for version in ("1.0", "2.0", "3.0")))
    more = """
[project.optional-dependencies]
cpu = ['elm==1']
gpu = ['elm==2']
free = ['box']
[dependency-groups]
dev = ['fir==2']
old = ['fir==1']
[tool.uv]
conflicts = [[{extra = 'cpu'}, {extra = 'gpu'}], [{group = 'dev'}, {group = 'old'}]]
"""
    declare(project, ["oak"], more)
    lock = locked(project)
    every = [lock, *lock.alternatives]
    assert [" ".join(each.extras + each.groups) for each in every] == [
        "free dev",
        "cpu free dev",
        "free gpu dev",
        "free old",
    ]
    for each in every:
        selection = [f"--extra={extra}" for extra in each.extras] + [f"--group={group}" for group in each.groups]
        assert_exports(project, each, "--no-default-groups", *selection)


def test_a_version_that_only_two_sides_together_install(project, index):
    index.publish(wheel("oak"), *(wheel("elm", f"{major}.0") for major in (1, 2, 3)))
    more = """
[project.optional-dependencies]
a = ['elm!=3']
b = ['oak']
c = ['elm!=2']
d = ['oak']
[tool.uv]
conflicts = [[{extra = 'a'}, {extra = 'b'}], [{extra = 'c'}, {extra = 'd'}]]
"""
    declare(project, ["elm"], more)
    lock = locked(project)
    [both] = [each for each in lock.alternatives if len(each.extras) > 1]
    assert (both.extras, str(named(both)["elm"])) == (("a", "c"), "elm 1.0")
    assert_exports(project, both, "--extra=a", "--extra=c")


def test_members_that_conflict(project, index):
    index.publish(wheel("oak", needs=["elm"]), wheel("elm"), wheel("elm", "2.0"))
    conflict = "[tool.uv]\nconflicts = [[{package = 'app'}, {package = 'lib'}]]\n[tool.uv.workspace]\nmembers = ['lib']"
    declare(project, ["oak", "elm==1"], conflict)
    declare(project, ["oak", "elm==2"], name="lib", folder="lib")
    lock = locked(project)
    [other] = lock.alternatives
    assert_exports(project, lock, "--package", "app")
    assert_exports(project, other, "--package", "lib")


def test_a_member_that_takes_a_side_is_left_out_of_the_other(project, index):
    index.publish(wheel("oak", needs=["elm"]), wheel("elm"), wheel("elm", "2.0"))
    sides = "[project.optional-dependencies]\ncpu = ['elm==1']\ngpu = ['elm==2']\n"
    conflict = "[tool.uv]\nconflicts = [[{extra = 'cpu'}, {extra = 'gpu'}]]\n[tool.uv.workspace]\nmembers = ['lib']"
    declare(project, ["oak"], sides + conflict)
    declare(project, ["app[cpu]"], "[tool.uv.sources]\napp = {workspace = true}", name="lib", folder="lib")
    lock = locked(project)
    [other] = lock.alternatives
    assert_exports(project, lock, "--package", "lib")
    assert_exports(project, other, "--package", "app", "--extra", "gpu")


def test_overrides_constraints_and_environments(project, index):
    index.publish(wheel("oak", needs=["elm<2", "fir", "ash"]), wheel("elm", "2.0"), wheel("ash"), wheel("ash", "2.0"))
    more = """
[tool.uv]
override-dependencies = ['elm>=2']
exclude-dependencies = ['fir']
constraint-dependencies = ['ash<2']
environments = ["sys_platform == 'linux'"]
"""
    declare(project, ["oak"], more)
    lock = locked(project)
    assert list(map(str, lock.pins)) == ["ash 1.0", "elm 2.0", "oak 1.0"]
    assert list(map(str, lock.overrides.replacements)) == ["elm>=2"]
    assert (lock.overrides.excluded, lock.overrides.keeps_extras) == ({"fir"}, False)
    assert list(map(str, lock.constraints)) == ["ash<2"]
    assert lock.environments == ('sys_platform == "linux"',)


def test_overrides_for_one_package(project, index):
    index.publish(wheel("oak", needs=["elm<2", "fir"]), wheel("elm", "2.0"), wheel("ash", needs=["absent"]))
    index.publish(wheel("box"))
    more = """
[tool.uv]
override-dependencies = [{package = {name = 'oak', version = '1.0'}, dependencies = ['elm>=2']}]
exclude-dependencies = [{package = {name = 'oak'}, dependencies = ['fir']}]
dependency-metadata = [{name = 'ash', requires-dist = ['box']}]
"""
    declare(project, ["oak", "ash"], more)
    lock = locked(project)
    assert_exports(project, lock)

    def asked(parent, text):
        overrides = lock.overrides.within(parent, named(lock)[parent].version)
        return list(map(str, overrides.apply(parse_requirement(text), TARGETS[0])))

    assert (asked("oak", "elm<2"), asked("oak", "fir")) == (["elm>=2"], [])
    assert (asked("box", "elm<2"), asked("box", "fir")) == (["elm<2"], ["fir"])
    assert (asked("ash", "absent"), asked("ash", "box>5")) == ([], ["box"])


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_every_kind_of_source(project, index):
    oak, elm, fir, ash = wheel("oak"), wheel("elm"), sdist("fir"), wheel("ash")
    index.publish(oak, elm, wheel("box"))
    project.put(ash, "links")
    declare(project, ["box"], name="fork", folder="repository/inner")
    git = ("git", "-C", "repository", "-c", "user.name=A", "-c", "user.email=a@index.example")
    for command in ("init -b main", "add .", "commit -m first", "rev-parse HEAD"):
        commit = project.call(*git, *command.split()).out.strip()
    repository = (project.root / "repository").as_uri()
    more = f"""
[tool.uv]
find-links = ['links']
[tool.uv.sources]
elm = {{url = '{index.file_url(elm)}'}}
fir = {{path = '{project.put(fir)}'}}
fork = {{git = '{repository}', branch = 'main', subdirectory = 'inner'}}
"""
    declare(project, ["oak", "elm", "fir", "ash", "fork"], more)
    lock = locked(project)
    pins = named(lock)
    for package in (oak, elm, fir):
        assert pins[package.project].hashes == {f"sha256:{package.digest()}"}
    assert [file.url for file in pins["oak"].listed] == [index.file_url(oak)]
    assert pins["elm"].archive.url == index.file_url(elm)
    assert pins["fir"].archive.url == (project.root / "dist" / fir.filename).as_uri()
    assert [file.url for file in pins["ash"].listed] == [(project.root / "links" / ash.filename).as_uri()]
    assert pins["fork"].origin == GitOrigin(f"git+{repository}", pins["fork"].origin.written, commit, "inner")
    assert [str(via) for via in pins["box"].via] == ["fork"]
    assert named(uv.with_default_index(lock, index.url))["oak"].origin.url is None
    assert uv.with_default_index(lock, "https://index.example/simple") == lock


SAMPLE = f"""\
version = 1
revision = 3
requires-python = ">=3.9"
supported-markers = ["os_name == 'posix'"]
conflicts = [[{{ package = "app", extra = "cpu" }}, {{ package = "app", group = "dev" }}]]

[manifest]
members = ["app"]
constraints = [{{ name = "oak", specifier = "<2", marker = "os_name == 'posix'" }}]
overrides = [{{ name = "elm", extras = ["a"] }}, {{ package = {{ name = "oak" }}, dependencies = [{{ name = "a" }}] }}]
excludes = ["fir", {{ package = {{ name = "oak", version = "1" }}, dependencies = ["a"] }}]
dependency-metadata = [{{ name = "oak", version = "1", requires-dist = ["elm"] }}]
dependency-groups = {{ docs = [{{ name = "oak" }}] }}

[[package]]
name = "app"
source = {{ editable = "." }}
dependencies = [{{ name = "oak", version = "1", extra = ["a"], marker = "os_name == 'posix'" }}]
optional-dependencies = {{ cpu = [{{ name = "elm" }}] }}
dev-dependencies = {{ dev = [{{ name = "ash", source = {{ url = "https://index.example/ash.zip" }} }}] }}
metadata = {{ requires-dist = [{{ name = "oak", specifier = ">=1" }}], provides-extras = ["cpu"] }}

[[package]]
name = "oak"
version = "1"
source = {{ registry = "https://index.example/simple" }}
resolution-markers = ["os_name == 'posix'"]
wheels = [{{ url = "https://index.example/oak-1-py3-none-any.whl", hash = "sha256:{"0" * 64}", size = 1 }}]

[[package]]
name = "elm"
version = "1"
source = {{ git = "https://index.example/elm?rev=main#{"0" * 40}" }}

[[package]]
name = "ash"
version = "1"
source = {{ url = "https://index.example/ash.zip" }}
sdist = {{ hash = "sha256:{"0" * 64}" }}
"""


WRONG_VALUES = [None, 0, True, "", "\0", "http://[", "9" * 5000, ["?"], [[]], [{}], {"?": 1}]


def read_text(tmp_path, text):
    return uv.read(tmp_path / "uv.lock", text.encode(errors="surrogateescape"), Reader(tmp_path))


def damaged(value):
    """Copies of a TOML value, each with one part wrong. None stands for a part that is left out."""
    yield from WRONG_VALUES
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list):
        keys = range(len(value))
    else:
        return
    for key in keys:
        for wrong in damaged(value[key]):
            changed = copy.copy(value)
            changed[key] = wrong
            if wrong is None:
                del changed[key]
            yield changed


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {as_toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value)


def test_any_wrong_field_is_one_error_at_most(tmp_path):
    assert read_text(tmp_path, SAMPLE).problems == ()
    outcomes = set()
    for document in damaged(tomllib.loads(SAMPLE)):
        if isinstance(document, dict):
            lock = read_text(tmp_path, "".join(f'"{key}" = {as_toml(item)}\n' for key, item in document.items()))
            outcomes.add(tuple(problem.code for problem in lock.problems))
            assert not (lock.problems and lock.pins)
    assert outcomes == {(), ("lock-invalid",)}


@pytest.mark.parametrize(
    ("old", "new", "words", "line"),
    [
        ("version = 1\n", "version = 2\n", "version 2 of uv's format", None),
        ("revision = 3", "<<<<<<< HEAD", "not a valid uv.lock", 2),
        ("revision = 3", "\udcff", "not a valid uv.lock", None),
        (
            'cpu = [{ name = "elm"',
            'cpu = [{ name = "yew"',
            "in app, it depends on a yew that the lock does not have",
            15,
        ),
        ("size = 1", "size = 'big'", "in oak, wheels.size must be a whole number", 23),
        ('members = ["app"]', 'members = ["lib"]', "member lib is not among its packages", None),
    ],
)
def test_the_error_names_the_cause(tmp_path, old, new, words, line):
    [problem] = read_text(tmp_path, SAMPLE.replace(old, new)).problems
    assert (problem.code, problem.line) == ("lock-invalid", line)
    assert words in problem.message


@pytest.mark.parametrize("address", ["//me:hunter2@index.example/", "//index.example/simple?token=hunter2"])
def test_a_password_is_reported_and_not_repeated(tmp_path, address):
    [problem] = read_text(tmp_path, SAMPLE.replace("//index.example/simple", address)).problems
    assert problem.code == "credentials"
    assert "hunter2" not in problem.message
