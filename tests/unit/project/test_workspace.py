"""The members of a workspace."""

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.project.workspace import find_workspace, folders_to_build

WORKSPACE = '[tool.uv.workspace]\nmembers = ["packages/*"]\n'


def declare(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pyproject.toml").write_text(text)


def package(name):
    return f'[build-system]\nrequires = []\n[project]\nname = "{name}"\n'


def test_members_are_those_that_the_patterns_leave(tmp_path):
    declare(tmp_path, WORKSPACE + 'exclude = ["packages/old"]\n[project]\nname = "top"')
    declare(tmp_path / "packages/core", package("My_Core"))
    declare(tmp_path / "packages/old", package("old"))
    declare(tmp_path / "packages/site", package("site") + "[tool.uv]\npackage = false")
    (tmp_path / "packages/empty").mkdir()
    found = find_workspace(tmp_path / "packages/core")
    assert [member.name for member in found.members] == ["top", "my-core", "site"]
    assert folders_to_build(tmp_path) == [tmp_path / "packages/core"]
    assert find_workspace(tmp_path / "packages/old") is None


@pytest.mark.parametrize(
    ("root", "member", "cause"),
    [
        ('[tool.uv.workspace]\nmembers = "packages/*"', package("a"), "list of patterns"),
        (WORKSPACE, "[tool.other]", "gives no name"),
        (WORKSPACE + package("a"), package("A"), "two workspace members"),
    ],
)
def test_a_wrong_workspace_is_refused(tmp_path, root, member, cause):
    declare(tmp_path, root)
    declare(tmp_path / "packages/a", member)
    with pytest.raises(UsageError, match=cause):
        find_workspace(tmp_path)
