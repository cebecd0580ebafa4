"""Settings, the small commands, and the library's surface."""

import json
import sys
import tomllib

import pytest
from kit import HERE, entry, wheel

import wheelproof


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("enigne = 'uv'", ["enigne", "did you mean engine"]),
        ("python = [3.10]", ["python", "quoted string"]),
        ("python = ['3.7']", ["reach back to 3.8"]),
        ("platforms = ['solaris']", ["solaris", "not a platform"]),
        ("max-size = 'large'", ["max-size", "500KB"]),
        ("ignore = [{code = 'yanked'}]", ["needs a reason"]),
        ("ignore = [{code = 'yankd', reason = 'x'}]", ["did you mean yanked"]),
        ("locks.dev.grups = ['a']", ["did you mean groups"]),
        ("python = [", ["not valid TOML"]),
    ],
)
def test_a_wrong_setting_is_named(project, text, words):
    project.settings(text)
    project("lock").stopped(2, *words)


def test_wrong_usage_is_still_one_json_document(project):
    project("lock", "--no-such-flag").stopped(2, "--no-such-flag")
    project("lock", "--exclude-newer", "soon").stopped(2, "soon")
    project("lock").stopped(2, "nothing to lock")
    project("verify").stopped(2, "no lock")


def test_a_flag_beats_a_variable_which_beats_a_setting(project):
    def pythons(*flags):
        return [job["python"] for job in json.loads(project.plain("matrix", *flags).out)["include"]]

    project.settings("python = ['3.9']")
    assert pythons() == ["3.9"]
    project.env["WHEELPROOF_PYTHON"] = "3.10,3.11"
    assert (pythons(), pythons("--python", "3.12")) == (["3.10", "3.11"], ["3.12"])


def test_the_project_is_found_from_a_folder_inside_it(index, project):
    index.publish(wheel("oak"))
    project.settings("requirements-dir = 'deps'\nlock-dir = 'locks'\nlock-name = '{name}-{python}.txt'")
    project("lock", cwd=project.write("deps/main.in", "oak\n").parent).clean()
    assert (project.root / f"locks/main-{HERE.replace('.', '_')}.txt").exists()
    project("verify").clean()


def test_an_ignored_finding_stays_visible_and_a_spent_entry_is_pointed_out(index, project):
    oak = index.publish(wheel("oak", yanked="bad"))
    project.settings(
        "ignore = [{code = 'yanked', package = 'OAK', reason = 'harmless'}, {code = 'too-large', reason = 'x'}]"
    )
    [ignored] = project.verify(entry(oak), "--strict").clean().report["ignored"]
    assert (ignored["code"], ignored["reason"]) == ("yanked", "harmless")
    oak.yanked = None
    project.verify(entry(oak)).only("warning unused-ignore", "yanked oak")


def test_init_adopts_what_is_there_and_overwrites_nothing(index, project):
    index.publish(wheel("oak"), wheel("oak", "2.0"))
    original = f'[project]\r\nname = "app"\r\ndynamic = ["dependencies"]\r\nrequires-python = "=={HERE}.*"'.encode()
    project.write("pyproject.toml", original)
    project.write("requirements.in", "oak\n")
    project.write("requirements.txt", "oak==1.0\n    # via -r requirements.in\n")
    project("init").clean()
    text = (project.root / "pyproject.toml").read_bytes()
    assert text.startswith(original) and tomllib.loads(text.decode())["tool"]["wheelproof"]["python"] == [HERE]
    before = project.snapshot()
    assert {step["status"] for step in project("init").clean().report["steps"]} == {"skipped"}
    assert project.snapshot() == before
    project("lock").clean()
    assert "oak==1.0 \\" in (project.root / "requirements.txt").read_text()


def test_explain_and_completion(project):
    assert "Fix:" in project.plain("explain", "yanked").out
    assert "did you mean yanked" in project.plain("explain", "yankd").err
    assert "_WHEELPROOF_COMPLETE" in project.plain("completion", "fish").out
    project.env |= {"_WHEELPROOF_COMPLETE": "bash_complete", "COMP_WORDS": "wheelproof explain yan", "COMP_CWORD": "2"}
    assert project.plain().out.split() == ["plain,yanked"]


def test_clearing_the_cache_removes_only_our_own_files(index, project):
    project.verify(entry(index.publish(wheel("oak")))).clean()
    (project.cache / "theirs").write_text("")
    assert json.loads(project.plain("cache", "info", "--format", "json").out)["files"] > 0
    assert project.plain("cache", "clear").exit == 0
    assert [path.name for path in project.cache.iterdir()] == ["theirs"]


def test_the_public_names_load_and_refuse_an_unknown_setting(tmp_path):
    assert all(callable(getattr(wheelproof, name)) for name in wheelproof.__all__)
    with pytest.raises(wheelproof.UsageError, match="did you mean engine"):
        wheelproof.verify(project=tmp_path, enigne="uv")


def test_help_and_a_warm_check_import_nothing_heavy(index, project):
    index.publish(wheel("oak"))
    project.write("requirements/main.in", "oak\n")
    project("lock").clean()
    for arguments, heavy in ((["--help"], "msgspec"), (["lock", "--check"], "requests")):
        outcome = project.call(sys.executable, "-X", "importtime", "-m", "wheelproof", *arguments)
        assert outcome.exit == 0 and " click\n" in outcome.err
        assert not [name for name in (heavy, "rich", "wheelproof.analysis.wheel") if f" {name}\n" in outcome.err]
