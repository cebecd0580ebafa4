"""Names and arguments that functions take from dependencies, looked up in each environment."""

import tarfile

import pytest
from kit import wheel
from kit.packages import app, source_tree
from kit.project import HERE

OLD = """
def grow(height): pass
def old(): pass
def load(text): pass
class Tree:
    def __init__(self, girth=0): pass
"""
MIDDLE = """
def grow(height, fast=False): pass
def old(): pass
def load(text): pass
class Tree:
    def __init__(self, girth=0): self.age = 0
    def prune(self): pass
"""
NEW = """
def grow(height, fast=False): pass
def load(text, loader): pass
class Tree:
    def __init__(self): self.age = 0
    def prune(self): pass
"""


@pytest.fixture(autouse=True)
def oak(index, project):
    project.settings("publish = false")
    for major, source in enumerate([OLD, OLD, MIDDLE, NEW, NEW], start=1):
        index.publish(wheel("oak", f"{major}.0", files={"oak/__init__.py": source}))


def prove(project, source, needs=("oak>=1",), **more):
    return project("prove", project.put(app(f"import oak\n{source}", needs, **more)), "--python", HERE)


def test_several_new_names_give_one_bound_that_clears_them(project):
    source = "def f(tree: oak.Tree):\n    tree.prune()\n    oak.grow(1, fast=True)\n    return tree.age"
    finding = prove(project, source).only("lower-bound", "oak.Tree.prune does not exist", "fails with 1.0, 2.0")
    assert (finding["file"], finding["line"]) == ("app/__init__.py", 3)
    assert finding["hint"] == "each name is there from 3.0; run your tests to confirm, then require: oak>=3.0"
    prove(project, source, ["oak>=3.0"]).clean()


def test_dropped_names_give_one_cap_that_clears_them_and_the_script_that_meets_one(project):
    source = """
class Elm(oak.Tree):
    def __init__(self, **options):
        super().__init__(**options)
def main():
    oak.old()
    oak.load("")
    Elm(girth=2)
"""
    script = {"entry_points": "[console_scripts]\napp = app:main\n"}
    finding = prove(project, source, ["oak>=1,<9"], **script).only("upper-bound", "oak 4.0", "app.main would fail")
    assert finding["hint"].endswith("require: oak<4,>=1")
    prove(project, source, ["oak<4,>=1"], **script).clean()


def test_a_dependencys_dependency_is_capped_too(index, project):
    index.publish(wheel("elm", needs=["oak"]))
    outcome = prove(project, "def f():\n    oak.load('')", ["elm"])
    [cap] = [finding for finding in outcome.report["findings"] if finding["code"] == "upper-bound"]
    assert "needs the argument loader" in cap["message"] and cap["hint"].endswith(": oak<4")


def test_a_name_that_no_release_has_is_a_warning(project):
    prove(project, "def f():\n    oak.nothing()").only("warning name-missing", "oak.nothing does not exist in oak 5.0")


def test_a_pin_that_lacks_a_name_is_an_error_in_a_run(project):
    path = project.put(app("import oak\ndef f():\n    oak.grow(1, fast=True)", ["oak"]))
    project("lock", "--wheel", path, "-P", "oak==2.0").clean()
    assert project("test", path).only("lower-bound", "takes no argument fast")["hint"].endswith("oak>=3.0")


def test_guarded_names_are_silent(project):
    source = """
import app.compat
from app.compat import NEW as OAK_V3
def f(tree: oak.Tree, old):
    tree.set_by_a_subclass
    try:
        oak.grow(1, fast=True)
    except TypeError:
        pass
    try:
        oak.old()
    except AttributeError:
        pass
    if old:
        oak.load("")
    oak.filled_in_elsewhere()
    import optional
def _prune():
    oak.Tree().prune()
def adapt(tree: oak.Tree):
    tree.prune()
    if OAK_V3:
        oak.grow(1)
def g():
    return app.compat.NEW and _prune()
"""
    compat = "import oak\nNEW = hasattr(oak.Tree, 'prune')\nvars(oak)['filled_in' + '_elsewhere'] = print"
    files = {"app/__init__.py": f"import oak\n{source}", "app/compat.py": compat}
    project("prove", project.put(wheel("app", needs=["oak>=1"], files=files)), "--python", HERE).clean()


def test_a_dependency_that_kills_the_lookup_is_listed_and_hides_nothing(index, project):
    index.publish(wheel("elm", files={"elm/__init__.py": "import os\nos._exit(1)"}))
    outcome = prove(project, "def f():\n    import elm\n    oak.old()", ["elm", "oak>=1"])
    outcome.only("upper-bound")
    assert [entry["module"] for entry in outcome.report["skipped"]] == ["elm"]


@pytest.mark.parametrize(("backend", "found"), [("setuptools_stand_in", ["not-portable"]), ("own_backend", [])])
def test_setup_py_is_read_for_each_python(project, tmp_path, backend, found):
    built = wheel("app", python=">=3.9")
    files = source_tree(built)
    files[f"{backend}.py"] = files["own_backend.py"]
    files["pyproject.toml"] = files["pyproject.toml"].replace("own_backend", backend)
    files["setup.py"] = "def main():\n    import tomllib\nif __name__ == '__main__':\n    main()\n"
    for name, content in files.items():
        project.write(f"app-1.0/{name}", content)
    project.put(built)
    with tarfile.open(project.root / "dist/app-1.0.tar.gz", "w:gz") as archive:
        archive.add(project.root / "app-1.0", "app-1.0")
    outcome = project("prove", "dist", "--python", "3.10", "--python", HERE)
    assert outcome.found == found, outcome
    assert all((each["file"], each["line"]) == ("setup.py", 2) for each in outcome.report["findings"])
