"""What `run` builds and keeps: wheels for each Python, and the members of a workspace."""

import pytest
from kit.packages import WORKSPACE, source_tree, wheel, write_member
from kit.project import HERE

TAG_BY_PYTHON = """
import sys
def build_wheel(folder, config_settings=None, metadata_directory=None):
    tag = "cp3%d-none-any" % sys.version_info[1]
    shutil.copy(tag + ".zip", folder + "/app-1.0-" + tag + ".whl")
    return "app-1.0-" + tag + ".whl"
"""


@pytest.fixture
def workspace(index, project):
    impostor = wheel("core", "9.0", files={"core/__init__.py": "raise RuntimeError('from the index')"})
    index.publish(impostor, wheel("oak"), wheel("tool"))
    project.write("pyproject.toml", WORKSPACE)
    write_member(project, "core", ["oak"], code="import oak", tools=["tool"])
    write_member(project, "addon", ["core"], code="import core")
    return project


def test_lock_and_run_agree_at_the_root_and_keep_every_member(workspace):
    workspace.write("pyproject.toml", WORKSPACE + "[tool.wheelproof]\nlock-build = true")
    workspace.write("requirements/main.in", "addon")
    workspace("lock").clean()
    assert workspace.pins("wheel") == workspace.pins("main") == ["oak==1.0"]
    assert workspace.pins("build") == ["tool==1.0"]
    workspace("run", "--locked", "--out", "out").clean()
    kept = sorted(path.name for path in workspace.root.glob("out/*"))
    assert kept == ["addon-1.0-py3-none-any.whl", "addon-1.0.tar.gz", "core-1.0-py3-none-any.whl", "core-1.0.tar.gz"]


def test_a_member_takes_its_sibling_from_the_tree(workspace):
    outcome = workspace("run", "--project", "packages/addon").clean()
    assert len(outcome.report["wheels"]) == 1
    [lock] = workspace.root.glob("packages/addon/wheel_test/*.txt")
    assert "oak==1.0" in lock.read_text()
    assert "core==" not in lock.read_text()


def test_a_named_wheel_takes_its_sibling_from_the_tree(workspace):
    addon = workspace.put(wheel("addon", needs=["core"], files={"addon/__init__.py": "import core"}))
    workspace("test", addon).clean()


def test_prove_says_that_a_sibling_must_be_published_too(workspace):
    workspace.write("pyproject.toml", WORKSPACE + "[tool.wheelproof]\npublish = false\n")
    workspace.put(wheel("addon", needs=["core"], files={"addon/__init__.py": "import core"}))
    outcome = workspace("prove", "dist", "--python", HERE).clean()
    assert "core came from the workspace, not from the index: publish it too" in outcome.report["notes"]


def test_a_sibling_that_is_too_old_is_not_replaced_from_the_index(workspace):
    write_member(workspace, "addon", ["core>=2"])
    outcome = workspace("run", "--project", "packages/addon", "--out", "out")
    outcome.only("unresolvable", "core")
    assert not (workspace.root / "out").exists()


def test_a_python_that_is_not_here_leaves_a_wheel_for_one_python_incomplete(project):
    tag = f"cp{HERE.replace('.', '')}-none-any"
    files = source_tree(wheel("app"))
    files["own_backend.py"] = files["own_backend.py"].replace('"ready.zip"):', f'"{tag}.zip"):') + TAG_BY_PYTHON
    files[f"{tag}.zip"] = wheel("app", tag=tag).content
    for path, content in files.items():
        project.write(path, content)
    outcome = project("run", "--python", HERE, "--python", "3.29", "--out", "out")
    assert outcome.exit == 3, outcome
    assert "no wheel was built" in outcome.reasons("build")
    assert not (project.root / "out").exists()
