"""Choosing pins, and keeping them."""

import shutil
import sys

import pytest
from kit import HERE, entry, sdist, wheel
from kit.programs import require_git

LINUX, WINDOWS = "py3-none-manylinux_2_17_x86_64", "py3-none-win_amd64"
BOTH = ("--platform", "linux", "--platform", "windows")
SECRET = "invented-pass-123"


def changes(outcome):
    return [(change["package"], change["old"], change["new"]) for change in outcome.report["changes"]]


@pytest.fixture
def main(index, project):
    index.publish(wheel("oak", needs=["fir"]), sdist("oak", needs=["fir"]), wheel("fir"))
    return project.write("requirements/main.in", "oak\n")


def test_the_layout_is_stable_and_both_engines_write_it(index, project, main):
    index.publish(wheel("elm", needs=["fir"]))
    main.write_text("oak\nElm\n")
    project("lock", "--engine", "pip-tools").clean()
    first = project.lock_file().read_text()
    assert project.pip_accepts(project.lock_file())
    shutil.rmtree(project.root / "wheel_test")
    project("lock", "--engine", "uv").clean()
    assert project.lock_file().read_text() == first
    assert entry(*index.projects["fir"]) + "    # via\n    #   elm\n    #   oak\n" in first
    assert all(package.digest() in first for package in index.projects["oak"])


def test_the_pins_are_those_of_plain_pip_compile(index, project):
    index.publish(wheel("oak", "2.0", ["fir<2"]), wheel("oak"), wheel("oak", "3.0rc1"), wheel("elm", needs=["fir"]))
    index.publish(wheel("fir"), wheel("fir", "1.5", yanked="bad"), wheel("fir", "2.0"))
    project.write("requirements/main.in", "oak\nelm\n")
    assert "resolved with pip-tools" in project("lock", "--engine", "auto").clean().reasons("lock")
    flags = [
        "--no-header",
        "--no-annotate",
        "--no-emit-options",
        "--strip-extras",
        "-o-",
        f"--cache-dir={project.cache}",
    ]
    assert (
        project.pins()
        == project.call(sys.executable, "-m", "piptools", "compile", *flags, "requirements/main.in").out.split()
    )


def test_a_current_lock_needs_no_resolver_and_check_needs_no_request(index, project, main):
    project("lock", *BOTH).clean()
    project.lock_file().write_text(project.lock_file().read_text() + "# a reviewer's remark\n")
    before = project.snapshot()
    index.publish(wheel("fir", "2.0"))
    assert project("lock").clean().reasons("lock") == "the pins still hold"
    index.requests.clear()
    project("lock", "--check").clean()
    assert not index.requests and project.snapshot() == before


@pytest.mark.parametrize(
    ("text", "word"),
    [("oak\nelm\n", "elm"), ("oak>1\n", "oak"), ("fir\n", "oak"), ("oak\n--only-binary fir\n", "--only-binary")],
)
def test_check_reports_each_kind_of_drift(project, main, text, word):
    project("lock").clean()
    main.write_text(text)
    project("lock", "--check").only("stale", word)


def test_each_change_is_reported_once_with_its_reason(index, project, main):
    project("lock", "--python", "3.9", "--python", "3.13").clean()
    index.publish(wheel("fir", "2.0"), wheel("fir", "3.0"), wheel("oak", "2.0", ["fir"]))
    main.write_text("oak\nfir>=2,<3\n")
    [change] = project("lock").clean().report["changes"]
    assert (change["new"], len(change["files"])) == ("2.0", 2) and "requirements/main.in:2" in change["reason"]


def test_upgrading_one_package_to_a_version(index, project, main, engine):
    project("lock").clean()
    index.publish(wheel("fir", "2.0"), wheel("fir", "3.0"), wheel("oak", "2.0", ["fir"]))
    assert changes(project("lock", "-P", "fir==2.0").clean()) == [("fir", "1.0", "2.0")]
    assert changes(project("lock", "-U").clean()) == [("fir", "2.0", "3.0"), ("oak", "1.0", "2.0")]


def test_a_new_need_moves_only_the_pins_that_it_must(index, project, main, engine):
    project("lock").clean()
    index.publish(wheel("elm", needs=["fir>=2"]), wheel("fir", "2.0"), wheel("oak", "2.0", ["fir"]))
    main.write_text("oak\nelm\n")
    assert changes(project("lock").clean()) == [("elm", None, "1.0"), ("fir", "1.0", "2.0")]


def test_a_replaced_file_needs_that_package_to_be_named(index, project, main):
    project("lock").clean()
    index.projects["fir"] = [wheel("fir", files={"fir.py": "changed = True"})]
    for flags in ((), ("--upgrade",), ("--refresh-hashes",)):
        project("lock", *flags).only("hash-unknown", "fir")
    [change] = project("lock", "-P", "fir").clean().report["changes"]
    assert (change["hashes_added"], change["hashes_removed"]) == (1, 1)


def test_a_withdrawn_pin_is_replaced_unless_it_is_demanded_or_ignored(index, project, main, engine):
    newer = index.publish(wheel("fir", "1.1"))
    project("lock").clean()
    newer.yanked = "bad"
    main.write_text("oak\nfir==1.1\n")
    project("lock").only("yanked", "bad")
    main.write_text("oak\n")
    project.settings('ignore = [{code = "yanked", package = "fir", reason = "harmless"}]')
    assert changes(project("lock").clean()) == []
    project.settings("")
    index.projects["fir"].remove(newer)
    project("lock").only("warning not-found", "fir 1.1")
    assert "fir==1.0" in project.pins()


def test_a_release_that_fails_verification_is_passed_over(index, project, engine):
    capped = wheel("oak", "2.0", python="<3.9")
    capped.python = None  # the page does not say so; only the metadata does
    index.publish(wheel("oak"), capped, wheel("oak", "3.0", ["fir>=1.*"]), wheel("oak", "4.0", ["fir==1"]))
    index.publish(wheel("fir", yanked="bad"))
    project.write("requirements/main.in", "oak\n")
    assert "oak 3.0 was not chosen" in project("lock").clean().report["notes"][0]
    assert project.pins() == ["oak==1.0"]


def test_a_conflict_is_short_and_names_the_lines(index, project, engine):
    index.publish(wheel("oak", needs=["fir<2"]), wheel("elm", needs=["fir>=2"]), wheel("fir"), wheel("fir", "2.0"))
    project.write("requirements/main.in", "oak\n# and\nelm\n")
    finding = project("lock").only("unresolvable", "fir", "requirements/main.in:1", "requirements/main.in:3")
    assert len(finding["message"].splitlines()) <= 6 and not (project.root / "wheel_test").exists()


def test_a_hidden_release_is_explained(index, project):
    index.publish(wheel("oak", needs=["fir"]), wheel("fir", python=">=3.12"))
    project.write("requirements/main.in", "oak\n")
    project("lock", "--python", "3.9").only("unresolvable", "fir 1.0: requires Python >=3.12")


def test_an_outage_in_the_middle_of_resolving_changes_nothing(index, other_index, project, main, engine):
    other_index.intercept = lambda request: "fir" in request.path and request.send(502)
    project("lock", "--extra-index-url", other_index.url).stopped(3, "HTTP 502")
    assert not project.lock_file().exists()


def test_platforms_share_a_version_wherever_one_fits(index, project):
    index.publish(wheel("oak", "3.0", tag=LINUX), wheel("oak", "2.0", tag=WINDOWS), wheel("oak"))
    index.publish(wheel("elm", "2.0", tag=LINUX), wheel("elm", tag=WINDOWS), wheel("fir"), wheel("fir", "2.0"))
    index.publish(wheel("yew", needs=["fir<2"]))
    project.write("requirements/main.in", "oak\nelm\nfir\nyew; os_name == 'nt'\n")
    project("lock", *BOTH).clean()
    assert project.pins() == [
        'elm==2.0 ; sys_platform == "linux"',
        'elm==1.0 ; sys_platform == "win32"',
        "fir==1.0",
        "oak==1.0",
        'yew==1.0 ; sys_platform == "win32"',
    ]
    assert project("lock").clean().reasons("lock") == "the pins still hold"


def test_glibc_and_musl_must_agree(index, project):
    musl = "py3-none-musllinux_1_2_x86_64"
    index.publish(wheel("oak", "2.0", tag=LINUX), wheel("oak", tag=musl))
    project.write("requirements/main.in", "oak\n")
    flags = ("--platform", "linux", "--platform", "musllinux_1_2_x86_64")
    project("lock", *flags).only("unresolvable", "no marker")
    index.publish(wheel("oak", tag=LINUX))
    project("lock", *flags).clean()
    assert project.pins() == ["oak==1.0"]


def test_a_free_threaded_target_needs_no_interpreter(index, project):
    index.publish(wheel("oak", "2.0", tag="cp314-cp314-win_amd64"), wheel("oak", tag="cp314-cp314t-win_amd64"))
    project.write("requirements/main.in", "oak\n")
    project("lock", "--python", "3.14t", "--platform", "windows", "--engine", "auto").clean()
    assert project.pins(python="3.14t") == ["oak==1.0"]


def test_only_the_settings_take_a_platform_out(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    project.write("requirements/main.in", "oak\nelm; os_name == 'nt'\n")
    project("lock", *BOTH).clean()
    assert changes(project("lock", "--platform", "linux").clean()) == []
    project.settings('platforms = ["linux"]')
    assert changes(project("lock").clean()) == [("elm", "1.0", None)]
    project.settings('platforms = ["linux", "macos"]')
    project("lock", "--check").only("stale", "macosx")


def test_an_sdist_that_only_a_build_explains(index, project, engine):
    fir = wheel("fir", needs=["yew; extra == 'x'"], extras=["x"])
    index.publish(sdist("oak", needs=["fir[x]"], static=False, build_needs=["tool"]), fir, wheel("yew"), wheel("tool"))
    project.write("requirements/main.in", "oak\n")
    assert project("lock").found == ["warning sdist-only"]
    assert project.pins() == ["fir==1.0", "oak==1.0", "yew==1.0"]
    assert project("lock").reasons("lock") == "the pins still hold"
    project("lock", "--check").clean()


def test_only_binary_and_exclude_newer(index, project, engine):
    late = wheel("oak", tag=WINDOWS, uploaded="2025-02-01T00:00:00Z")
    index.publish(wheel("oak"), late, sdist("oak", "2.0"), wheel("oak", "3.0", uploaded="2025-02-01T00:00:00Z"))
    project.write("requirements/main.in", "oak\n")
    project("lock", "--only-binary", ":all:", "--exclude-newer", "2025-02-01").clean()
    assert project.pins() == ["oak==1.0"] and late.digest() not in project.lock_file().read_text()


def test_a_layered_lock_follows_the_main_lock_of_its_own_python(index, project):
    index.publish(wheel("fir"), wheel("fir", "2.0"), wheel("fir", "3.0"), wheel("oak", needs=["fir"]))
    project.write("requirements/main.in", "fir<2; python_version < '3.10'\nfir<3\n")
    project.write("requirements/dev.in", "-c ../wheel_test/main_lock_3_9.txt\noak\n")
    project("lock", "--python", "3.9", "--python", "3.12").clean()
    assert [project.pins("dev", python)[0] for python in ("3.9", "3.12")] == ["fir==1.0", "fir==2.0"]
    project("lock", "--check").clean()
    project.write("requirements/main.in", "-c dev.txt\nfir\n")
    project("lock").stopped(2, "cycle")


def test_pyproject_dependencies_extras_and_groups(index, project):
    index.publish(*map(wheel, ["oak", "elm", "fir", "yew"]))
    project.write(
        "pyproject.toml",
        """
        [project]
        name = "app"
        dynamic = ["version"]
        dependencies = ["oak"]
        optional-dependencies = {fast = ["elm"], all = ["app[fast]"]}
        [dependency-groups]
        lint = ["fir"]
        dev = ["yew", {include-group = "lint"}]
        [tool.wheelproof.locks]
        full = {inputs = ["pyproject.toml"], extras = ["all"]}
        dev = {groups = ["dev"]}
        """,
    )
    project("lock").clean()
    assert [project.pins(name) for name in ("wheel", "full", "dev")] == [
        ["oak==1.0"],
        ["elm==1.0", "oak==1.0"],
        ["fir==1.0", "yew==1.0"],
    ]
    assert changes(project("lock", "--wheel", project.put(wheel("app", "7", ["oak"]))).clean()) == []
    project("verify").clean()


def test_wheels_satisfy_each_other_and_their_downstream(index, project, engine):
    index.publish(wheel("oak"), wheel("app", "9"), wheel("user", "2.0", ["app>=9"]), wheel("user", "1.0", ["app>=1"]))
    project.put(wheel("app", "2.0.dev1", ["core"]))
    project.put(wheel("core", needs=["oak"]))
    project.write("requirements/wheel.in", "user\n")
    project("lock", "--wheel", "dist").clean()
    assert project.pins("wheel") == ["oak==1.0", "user==1.0"]
    before = project.snapshot()
    assert "no wheel was named" in project("lock").clean().reasons("lock") and project.snapshot() == before


def test_the_pins_of_another_platforms_wheel_survive_its_absence(index, project):
    index.publish(wheel("oak"), wheel("elm"))
    linux = project.put(wheel("app", needs=["oak"], tag=LINUX))
    project.put(wheel("app", needs=["elm"], tag=WINDOWS))
    project("lock", "--wheel", "dist", *BOTH).clean()
    project("lock", "--wheel", linux, "--upgrade").clean()
    assert 'elm==1.0 ; sys_platform == "win32"' in project.pins("wheel")


def test_an_extra_stays_locked(index, project):
    index.publish(wheel("oak"))
    path = project.put(wheel("app", needs=["oak; extra == 'x'"], extras=["x"]))
    project("lock", "--wheel", path, "--extra", "y").stopped(2, "no extra y")
    project("lock", "--wheel", path, "--extra", "x").clean()
    project("lock", "--wheel", path, "--check").clean()
    assert project.pins("wheel") == ["oak==1.0"]


def test_local_files_and_direct_urls_are_written_portably(index, project, engine):
    index.password, project.env["PIP_INDEX_URL"] = SECRET, index.url_with(SECRET)
    oak = index.publish(wheel("oak", needs=["fir"]))
    project.put(wheel("fir"), "my wheels")
    elm = project.root / project.put(wheel("elm"), "vendor")
    url = index.file_url(oak).replace("://", "://ci:${PASSWORD}@")
    project.env["PASSWORD"] = SECRET
    project.write("requirements/main.in", f"-f '../my wheels'\noak @ {url}\nelm @ {elm.as_uri()}\n")
    project("lock").clean()
    text = project.lock_file().read_text()
    assert project.pins() == [f"./vendor/{elm.name}", "fir==1.0", f"oak @ {url}"]
    assert "--find-links '../my wheels'" in text and SECRET not in text and project.root.name not in text
    assert project.pip_accepts(project.lock_file())
    project("lock", "--check").clean()
    project("verify").clean()


def test_index_lines_carry_over_without_their_secret(other_index, project, engine):
    other_index.password, project.env["FEED_TOKEN"] = SECRET, SECRET
    other_index.publish(wheel("oak"))
    project.write("requirements/main.in", f"--extra-index-url {other_index.url_with('${FEED_TOKEN}')}\noak\n")
    outcome = project("lock", "-v").clean()
    assert other_index.url_with("${FEED_TOKEN}") in project.lock_file().read_text() and SECRET not in outcome.err
    project.write("requirements/main.in", f"--extra-index-url {other_index.url_with(SECRET)}\noak\n")
    project("lock").only("warning credentials")
    assert f"--extra-index-url {other_index.url}\n" in project.lock_file().read_text()


def test_ambient_settings_do_not_reach_an_engine(index, project, main, engine):
    index.publish(wheel("fir", "2.0"))
    limit = str(project.write("limit.txt", "fir<2\n")).replace(" ", "%20")
    project.env |= {
        "PIP_CONSTRAINT": limit,
        "UV_CONSTRAINT": limit,
        "UV_RESOLUTION": "lowest",
        "PIP_NO_BINARY": ":all:",
    }
    project.write("uv.toml", 'resolution = "lowest"\n')
    project("lock").clean()
    assert "fir==2.0" in project.pins()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("oak\nhg+file:///elm\n", ["main.in:2", "build a wheel"]),
        ("oak 1.0\n", ["main.in:1"]),
        ("-r gone.in\n", ["gone.in"]),
    ],
)
def test_a_bad_input_leaves_the_locks_alone(project, main, text, words):
    project("lock").clean()
    main.write_text(text)
    before = project.snapshot()
    project("lock").stopped(2, *words)
    assert project.snapshot() == before


def test_a_lock_with_a_merge_conflict_is_not_guessed_at(project, main):
    project("lock").clean()
    project.lock_file().write_text(project.lock_file().read_text() + "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    project("lock").only("lock-invalid", "merge conflict")
    project("lock", "--upgrade").clean()
    project("verify").clean()


def test_taking_over_from_pip_compile_keeps_the_name_and_every_pin(index, other_index, project, engine):
    index.publish(wheel("oak"), wheel("oak", "2.0"), wheel("elm"), wheel("elm", "2.0"))
    other_index.publish(wheel("fir"))
    project.write("requirements.in", "oak\nfir\nelm; os_name == 'nt'\n")
    old = f"-i {index.url}\n--extra-index-url {other_index.url}\nelm==1.0 ; os_name == 'nt'\nfir==1.0\noak==1.0\n"
    path = project.write("requirements.txt", old)
    flags = ["--generate-hashes", "--allow-unsafe", "--strip-extras", "-o", "requirements.txt"]
    outcome = project("lock", "requirements.in", *flags)
    outcome.only("warning index-override")
    assert all(old == new for _, old, new in changes(outcome))
    assert index.url not in path.read_text() and other_index.url in path.read_text()
    assert project.pip_accepts(path)


def test_pip_compiles_lock_beside_an_input_seeds_the_first_run(index, project, main):
    index.publish(wheel("fir", "2.0"))
    project.write("requirements/main.txt", "fir==1.0\n    # via oak\noak==1.0\n")
    project("lock").clean()
    assert project.pins() == ["fir==1.0", "oak==1.0"]


def test_pip_tools_says_what_it_cannot_do(project, main):
    project("lock", "--engine", "pip-tools", "--platform", "manylinux_2_17_s390x").stopped(2, "--engine auto")
    project("lock", "--engine", "pip-tools", "--python", "3.77").stopped(3, "3.77")
    assert "resolved with uv" in project("lock", "--engine", "auto", "--python", "3.8", "--pre").clean().reasons("lock")


def test_an_interpreter_of_too_early_a_patch_does_not_make_inputs_unresolvable(index, project, engine):
    index.publish(wheel("oak", python=f">={HERE}.90"))
    project.write("requirements/main.in", "oak\n")
    project("lock").clean()
    assert project.pins() == ["oak==1.0"]
    project("lock", "--check").clean()


def test_diff_reads_a_side_from_git(index, project, main):
    require_git()
    project("lock").clean()
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@a.example commit -qm locks"):
        assert project.call("git", *command.split()).exit == 0
    index.publish(wheel("fir", "2.0"), wheel("oak", tag=WINDOWS))
    project("lock", "-P", "fir", "--refresh-hashes").clean()
    path = f"wheel_test/{project.lock_file().name}"
    assert changes(project("diff", f"HEAD:{path}", path).clean()) == [("fir", "1.0", "2.0"), ("oak", "1.0", "1.0")]
    project("diff", f"nowhere:{path}", path).stopped(2, "nowhere")


def test_an_exported_pylock_verifies_and_installs(index, project, main):
    index.password, project.env["PIP_INDEX_URL"] = SECRET, index.url_with(SECRET)
    project("lock").clean()
    project("export", str(project.lock_file())).clean()
    assert SECRET not in (project.root / "pylock.toml").read_text()
    assert project("verify", "pylock.toml").clean().report["steps"][0]["targets"][0].startswith(HERE)
    index.password = None
    install = [sys.executable, "-m", "uv", "pip", "install", "--no-cache", "--python", sys.executable]
    assert project.call(*install, "--target", "site", "-r", "pylock.toml").exit == 0
    assert (project.root / "site/fir/__init__.py").exists()


def test_the_library_gives_the_same_report(project, main):
    program = "import wheelproof as w; r = w.lock(python='3.9'); print(r.ok, len(r.changes), w.verify().exit_code)"
    assert project.call(sys.executable, "-c", program).out.split() == ["True", "2", "0"]
