"""`init` carries over what uv and pip-tools were told about locking, or names it as left behind."""

import pytest

from wheelproof.scaffold.carrying import carried_settings, uv_cutoff


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("7 days", "7d"),
        ("1 week", "7d"),
        ("P7D", "7d"),
        ("PT36H", "36h"),
        ("1 day, 90 minutes", "26h"),
        ("2025-01-31", "2025-02-01"),
        ("2025-01-31T10:00:00Z", "2025-01-31T10:00:00Z"),
        ("P1M", "P1M"),
        ("2 months", "2 months"),
    ],
)
def test_a_cutoff_means_the_same_in_our_spelling(theirs, ours):
    assert uv_cutoff(theirs) == ours


def carried(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return carried_settings(tmp_path)


def test_indexes_keep_their_roles_and_no_login_is_copied(tmp_path):
    text = """
        [tool.uv]
        package = true
        resolution = "lowest"
        exclude-newer = "2 months"
        sources = { core = { workspace = true }, oak = { index = "gpu" } }
        index = [
            { url = "https://index.example/main", default = true },
            { url = "https://index.example/more" },
            { url = "https://index.example/flat", format = "flat" },
            { name = "gpu", url = "https://index.example/gpu", explicit = true },
            { url = "https://ci:hunter2hunter2@index.example/private" },
        ]
    """
    found = carried(tmp_path, {"pyproject.toml": text})
    assert found.settings == {
        "index-url": "https://index.example/main",
        "extra-index-url": ["https://index.example/more"],
        "find-links": ["https://index.example/flat"],
    }
    left = [reason.removeprefix("[tool.uv] ").partition(":")[0] for reason in found.left_behind]
    assert left == ["resolution", "exclude-newer", "index"]


def test_each_tools_own_file_wins_over_pyproject(tmp_path):
    files = {
        "pyproject.toml": '[tool.uv]\nexclude-newer = "P1D"\nno-build = true\n[tool.pip-tools]\npre = true\n',
        "uv.toml": 'exclude-newer = "3 days"\n[pip]\nno-emit-package = ["fir"]\nno-strip-extras = true\n',
        ".pip-tools.toml": '[tool.pip-tools]\nmax-rounds = 3\n[tool.pip-tools.compile]\nunsafe_package = ["yew"]\n',
    }
    found = carried(tmp_path, files)
    assert found.settings == {
        "exclude-newer": "3d",
        "exclude": ["fir", "yew"],
        "strip-extras": False,
        "only-binary": [":all:"],
    }
    assert found.left_behind == [".pip-tools.toml max-rounds: wheelproof has no such setting"]
