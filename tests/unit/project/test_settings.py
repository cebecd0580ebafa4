"""Each setting is declared once, and its key, variable, flag and keyword all follow."""

from datetime import UTC, datetime, timedelta

import pytest

from wheelproof.model.errors import UsageError
from wheelproof.project.settings import load_settings


@pytest.mark.parametrize(
    ("name", "given", "parsed"),
    [
        ("max_size", "1.5KiB", 1536),
        ("max_size", 20, 20),
        ("fork", "no", False),
        ("jobs", "0.5", 1),
        ("exclude_newer", "2025-01-31", datetime(2025, 1, 31, tzinfo=UTC)),
        ("commands", ["demo --name 'a b'", ["demo", "c d"]], (("demo", "--name", "a b"), ("demo", "c d"))),
        ("index_url", "${FEED}/simple", "${FEED}/simple"),
        ("against", "latest", "latest"),
        ("skip", [{"module": "demo.*", "reason": "slow"}], (("demo.*", "slow"),)),
    ],
)
def test_a_value_is_parsed(tmp_path, name, given, parsed):
    assert getattr(load_settings(tmp_path, {name: given}), name) == parsed


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        ("engine", "UV", "uv"),
        ("against", "Latest", "latest"),
        ("python", "3.14T", "3.14t"),
        ("ignore", [{"code": "Yanked", "reason": "r"}], [{"code": "yanked", "reason": "r"}]),
        *(
            ("exclude_newer", typed, "2025-02-01")
            for typed in ("2025/02/01", "2025.2.1", "1 Feb 2025", "01-FEB-2025", "1 February 2025", "Feb. 1, 2025")
        ),
        ("exclude_newer", "February 1, 2025", "2025-02-01T00:00:00Z"),
    ],
)
def test_a_value_as_people_type_it_means_the_same(tmp_path, name, typed, clean):
    assert getattr(load_settings(tmp_path, {name: typed}), name) == getattr(
        load_settings(tmp_path, {name: clean}), name
    )


@pytest.mark.parametrize("span", ["2 weeks", "14D"])
def test_a_span_counts_back_from_now(tmp_path, span):
    age = datetime.now(UTC) - load_settings(tmp_path, {"min_age": span}).min_age
    assert round(age / timedelta(days=1)) == 14


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("max_size", "big", "a size such as"),
        ("strict", "maybe", "true or false"),
        ("timeout", "-1", "positive number"),
        ("exclude_newer", "soon", "a date such as"),
        ("exclude_newer", "01/02/2025", "year first"),
        ("exclude_newer", "25.01.02", "year first"),
        ("engine", "pip", "auto, pip-tools or uv"),
        ("lock_name", "lock.txt", "must have"),
        ("python", [3.11], "quoted string"),
        ("commands", [" "], "is empty"),
        ("ignore", [{"code": "yanked"}], "needs a reason"),
        ("ignore", [{"code": "yankd", "reason": "r"}], "did you mean yanked"),
        ("locks", "dev", "a table with NAME"),
        ("locks", {"dev": {"input": "a.in"}}, "did you mean inputs"),
    ],
)
def test_a_wrong_value_names_its_cause(tmp_path, name, given, words):
    with pytest.raises(UsageError, match=words):
        load_settings(tmp_path, {name: given})


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("[tool.wheelproof]\njobs = 1\ntimeout = 1\nimport-timeout = 1\n")
    monkeypatch.setenv("WHEELPROOF_JOBS", "2")
    monkeypatch.setenv("WHEELPROOF_TIMEOUT", "2")
    monkeypatch.setenv("WHEELPROOF_EXTRA", "a,b")
    monkeypatch.setenv("WHEELPROOF_SOURCE", "not a setting")
    settings = load_settings(tmp_path, {"jobs": 3})
    assert (settings.jobs, settings.timeout, settings.import_timeout) == (3, 2, 1)
    assert settings.chosen_extras == ("a", "b")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"python scripts\check.py", ["python", r"scripts\check.py"]),
        (r"..\..\.tools\_a C:\1\é out" + "\\", [r"..\..\.tools\_a", r"C:\1\é", "out\\"]),
        (r"""'a b\c' "a b\c" '\\server\share' """, [r"a b\c", r"a b\c", r"\\server\share"]),
        (r"scripts\\check.py a\ b \* \'a\b", [r"scripts\check.py", "a b", "*", r"'a\b"]),
        (r"""-c "print(\"it's\")" a\b""", ["-c", 'print("it\'s")', r"a\b"]),
    ],
)
def test_a_line_is_split_with_its_escapes_and_its_windows_paths(tmp_path, monkeypatch, line, words):
    monkeypatch.setenv("WHEELPROOF_PYTEST_ARGS", line)
    settings = load_settings(tmp_path, {"commands": [line]})
    assert settings.commands == (tuple(words),)
    assert settings.pytest_args == tuple(words)


def test_an_open_quotation_names_its_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELPROOF_PYTEST_ARGS", "-k 'a")
    with pytest.raises(UsageError, match="WHEELPROOF_PYTEST_ARGS is wrong: a quotation mark is not closed"):
        load_settings(tmp_path, {})


def test_locks_whose_names_differ_by_a_dash_keep_their_own_tables(tmp_path):
    locks = load_settings(tmp_path, {"locks": {"a-b": {"groups": "one"}, "a_b": {"groups": "two"}}}).locks
    assert [(lock.name, lock.groups) for lock in locks] == [("a-b", ("one",)), ("a_b", ("two",))]
