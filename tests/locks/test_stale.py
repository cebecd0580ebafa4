"""What `lock` refuses to drop from a lock, and the lines that `--check` does not let in."""

import pytest
from kit import entry, wheel
from kit.packages import source_tree

FORK = f"fork @ git+https://git.example/fork@{'a' * 40}"


@pytest.mark.parametrize("flags", [[], ["--upgrade"]])
@pytest.mark.parametrize(("line", "second"), [(FORK, "-r requirements.vcs.txt"), ("-e ./lib", "./lib")])
def test_a_folder_or_a_repository_never_leaves_a_lock_unasked(line, second, flags, index, project):
    index.publish(wheel("oak"))
    project.write("requirements.in", f"{line}\noak\n")
    project.write("requirements.txt", f"oak==1.0\n{line}\n")
    before = project.snapshot()
    finding = project("lock", "requirements.in", "-o", "requirements.txt", *flags).only("lock-invalid")
    assert finding["line"] == 2 and "move this line" in finding["hint"]
    assert f"`pip install --require-hashes -r requirements.txt` and `pip install --no-deps {second}`" in finding["hint"]
    assert project.snapshot() == before


def test_another_tools_pin_does_not_turn_into_a_folder_unasked(index, project):
    lib = index.publish(wheel("lib"))
    for name, content in source_tree(lib).items():
        project.write(f"lib/{name}", content)
    project.write("requirements.in", "./lib")
    project.write("requirements.txt", entry(lib))
    project("lock", "requirements.in", "-o", "requirements.txt").only("lock-invalid", "lib comes from a folder")


@pytest.mark.parametrize("option", ["--index-url", "--extra-index-url", "--find-links"])
def test_an_index_line_that_no_input_has_is_stale_and_goes(option, index, other_index, project):
    other_index.publish(index.publish(wheel("oak")))
    project.write("requirements/main.in", "oak")
    project("lock").clean()
    text = project.lock_file().read_text()
    project.lock_file().write_text(text.replace("oak==", f"{option} {other_index.url}\n\noak=="))
    assert project("lock", "--check").only("stale", option)["line"] == 7
    [change] = project("lock").clean().report["changes"]
    assert (change["package"], change["new"]) == (option, None)
    assert project.lock_file().read_text() == text and not other_index.requests


def test_pins_that_need_such_a_line_are_not_moved(index, other_index, project):
    other_index.publish(wheel("corp"))
    index.publish(wheel("corp", "99.0"))
    main = project.write("requirements/main.in", f"-i {other_index.url}\ncorp")
    project("lock").clean()
    main.write_text("corp")
    project.lock_file().write_text(
        project.lock_file().read_text().replace("    # via -r requirements/main.in\n", "", 1)
    )
    before = project.snapshot()
    assert project("lock").found == ["multiple-indexes", "stale"]
    assert "stale" in project("lock", "--check").found
    assert project.snapshot() == before


def test_a_line_that_was_taken_over_from_pip_compile_stays(other_index, project):
    corp = other_index.publish(wheel("corp"))
    project.write("requirements.in", "corp")
    path = project.write("requirements.txt", f"--extra-index-url {other_index.url}\n{entry(corp)}")
    for _ in range(2):
        project("lock", "requirements.in", "-o", "requirements.txt").only("warning index-override")
        project("lock", "requirements.in", "-o", "requirements.txt", "--check").clean()
    assert other_index.url in path.read_text()


@pytest.mark.parametrize(("rebuilt", "code"), [(True, "hash-unknown"), (False, "not-found")])
def test_the_check_sees_a_change_in_a_folder_of_links(rebuilt, code, project):
    path = project.root / project.put(wheel("helper"), "vendor")
    project.write("requirements/main.in", "--find-links vendor\nhelper")
    project("lock").clean()
    project("lock", "--check").clean()
    path.unlink()
    if rebuilt:
        project.put(wheel("helper", files={"helper.py": ""}), "vendor")
    project("lock", "--check").only(code, "helper")


@pytest.mark.parametrize("name", ["requirements.txt", "wheel_test/main_lock_3_11.txt", "pylock.toml"])
def test_an_empty_lock_fails_if_its_input_has_requirements(name, project):
    project.write(name, 'lock-version = "1.0"\ncreated-by = "uv"\npackages = []\n' if name.endswith("toml") else "")
    project("verify", name).only("warning unverified")
    project.write("requirements.in", "oak")
    project.write("requirements/main.in", "oak")
    project.write("pyproject.toml", '[project]\nname = "demo"\nversion = "1"\ndependencies = ["oak"]')
    project("verify", name).only("lock-invalid", "oak")
