"""Folders and git requirements, on repositories in the test's own folder."""

import shutil
import subprocess
import sys
import threading
from base64 import b64encode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kit import wheel
from kit.packages import source_tree
from kit.programs import require_git

INPUT = "requirements/main.in"


def project_table(name, needs=(), more=""):
    return f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = {list(needs)}\n{more}\n'


class Repository:
    def __init__(self, folder):
        require_git()
        self.folder = folder
        self.url = f"git+{folder.as_uri()}"
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@mail.example", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.folder, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def commit(self, needs=(), *flags, static=True, subdirectory=""):
        files = source_tree(wheel(self.folder.name, needs=needs))
        if static:
            files["pyproject.toml"] += project_table(self.folder.name, needs)
        (self.folder / subdirectory).mkdir(exist_ok=True)
        for name, body in files.items():
            (self.folder / subdirectory / name).write_bytes(body if isinstance(body, bytes) else body.encode())
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "change", *flags)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def trees(index):
    index.publish(wheel("oak"), wheel("elm"), wheel("fir"))


@pytest.fixture
def fork(tmp_path, trees):
    return Repository(tmp_path / "fork")


def companion(project, name="main"):
    return project.lock_file(name).with_suffix(".vcs.txt")


def test_folders_stand_for_their_dependencies(project, trees):
    project.write("pyproject.toml", project_table("demo", ["oak"], 'optional-dependencies = {x = ["elm"]}'))
    project.write("lib/pyproject.toml", project_table("lib", ["fir"]))
    project.write(INPUT, "-e .[x]\n./lib ; sys_platform == 'win32'\n")
    project("lock", "--platform", "linux", "--platform", "windows").clean()
    assert project.pins() == ["elm==1.0", 'fir==1.0 ; sys_platform == "win32"', "oak==1.0"]
    assert "format 1" in project.lock_file().read_text()
    project("lock", "--check").clean()
    project.write("lib/pyproject.toml", project_table("lib"))
    project("lock", "--check").only("stale", "fir")


def test_a_group_names_a_folder_that_only_its_backend_explains(project, trees):
    for name, body in source_tree(wheel("lib", needs=["fir"])).items():
        project.write(f"lib/{name}", body)
    project.write("pyproject.toml", '[dependency-groups]\nmain = ["-e ./lib", "oak"]\n')
    project("lock", "--group", "main").clean()
    assert project.pins() == ["fir==1.0", "oak==1.0"]
    project("verify").clean()


def test_a_commit_moves_only_when_asked(project, fork):
    first = fork.commit(["oak"])
    project.write(INPUT, f"fork @ {fork.url}@main")
    project("lock").clean()
    second = fork.commit(["elm"])
    before = project.snapshot()
    project("lock").clean()
    assert project.snapshot() == before
    shutil.copytree(project.root / "wheel_test", project.root / "old")

    changes = project("lock", "-P", "fork").clean().report["changes"]
    assert [(c["old"], c["new"]) for c in changes if c["package"] == "fork"] == [(first, second)]
    assert project.pins() == ["elm==1.0"]
    assert second in project("diff", f"old/{project.lock_file().name}", str(project.lock_file())).clean().out

    project.write(INPUT, f"-e {fork.url}@{first[:9]}#egg=fork")
    project("lock", "--check").only("stale", first[:9])
    project("lock").clean()
    assert f"fork @ {fork.url}@{first}\n" in companion(project).read_text()

    project.write(INPUT, "oak")
    project("lock", "--check").only("stale", "fork")
    project("lock").clean()
    assert not companion(project).exists()
    assert "format 1" in project.lock_file().read_text()


def test_a_warm_check_needs_no_repository_and_sees_a_lost_vcs_lock(project, fork):
    fork.commit(["oak"], static=False)
    project.write(INPUT, fork.url)
    project("lock").clean()
    fork.folder.rename(fork.folder.with_name("elsewhere"))
    project("lock", "--check").clean()
    project("lock").clean()
    companion(project).unlink()
    project("lock", "--check").only("stale", "VCS lock")


def test_verify_asks_the_repository(project, fork):
    commit = fork.commit(["oak"])
    project.write(INPUT, f"fork @ {fork.url}@main")
    project("lock").clean()
    project("verify").clean()
    text = project.lock_file().read_text()
    project.lock_file().write_text(text.partition("oak==")[0])
    project("verify", str(project.lock_file())).only("stale", "fork needs oak")
    project.lock_file().write_text(text)
    fork.commit(["elm"], "--amend")
    project("verify").only("commit-missing", commit)
    fork.folder.rename(fork.folder.with_name("elsewhere"))
    project("verify").stopped(3, "git cannot read")


def test_pip_installs_a_lock_and_its_companion(project, fork, tmp_path, engine):
    inner = Repository(tmp_path / "inner")
    inner.commit(["oak"], subdirectory="lib")
    inner.git("tag", "-a", "v1", "-m", "v1")
    fork.commit([f"inner @ {inner.url}@v1#subdirectory=lib"])
    project.write(INPUT, f"fork @ {fork.url}\nelm @ {fork.url} ; python_version < '3'")
    project("lock").clean()
    install = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--target", str(tmp_path / "site")]
    assert project.call(*install, "--require-hashes", "-r", str(project.lock_file())).exit == 0
    assert project.call(*install, "--no-deps", "-r", str(companion(project))).exit == 0
    assert {path.parent.name for path in tmp_path.glob("site/*/__init__.py")} == {"fork", "inner", "oak"}


def test_layers_carry_the_commit(project, fork):
    first = fork.commit(["oak"])
    project.write(INPUT, f"fork @ {fork.url}@main")
    project("lock").clean()
    fork.commit(["elm"])
    project.write("requirements/dev.in", "-r main.txt\nfir")
    project.write("requirements/docs.in", "-c main.txt\nfork")
    project.write("requirements/lint.in", "-c main.txt\nfir")
    project("lock").clean()
    assert first in companion(project, "dev").read_text()
    assert first in companion(project, "docs").read_text()
    assert not companion(project, "lint").exists()
    project("lock", "--check").clean()


def test_a_wheel_is_tested_with_its_git_dependency(project, fork):
    fork.commit(["oak"])
    files = {"demo/__init__.py": "import fork, oak"}
    path = project.put(wheel("demo", needs=[f"fork @ {fork.url}@main"], files=files))
    assert project("test", path).exit == 0
    project("lock", "--wheel", path).clean()
    fork.commit([])
    assert project("test", path).exit == 0
    assert "no-installable-file" in project("test", path, "--only-binary", ":all:").found


def test_what_a_repository_cannot_give_is_named(project, fork):
    fork.commit(static=False)
    project.write(INPUT, f"fork @ {fork.url}@gone")
    project("lock").only("commit-missing", "gone")
    project.write(INPUT, f"other @ {fork.url}")
    project("lock").only("not-found", "the project there is fork")
    project.write(INPUT, f"--only-binary :all:\nfork @ {fork.url}")
    project("lock").only("no-installable-file", "--only-binary")
    project.write(INPUT, f"fork @ {fork.url}#subdirectory=../x")
    project("lock").stopped(2, "main.in:1", "subdirectory")
    assert not project.lock_file().exists()


def test_a_uv_lock_constrains(project, index):
    index.publish(wheel("oak"))
    project.write("pyproject.toml", project_table("demo", ["oak"], '[tool.wheelproof]\nconstraints = ["uv.lock"]'))
    flags = ["--no-cache", "--python", sys.executable, "--default-index", index.url]
    assert project.call(sys.executable, "-m", "uv", "lock", *flags).exit == 0
    index.publish(wheel("oak", "2.0"))
    project.write(INPUT, "oak")
    project("lock").clean()
    assert project.pins() == ["oak==1.0"]
    assert "-c uv.lock" in project.lock_file().read_text()


def test_a_pylock_constrains(project, index):
    index.publish(wheel("oak"), wheel("elm"))
    project.write(INPUT, "oak\nelm")
    project("lock").clean()
    assert project.plain("export", str(project.lock_file()), "-o", "pylock.toml").exit == 0
    index.publish(wheel("oak", "2.0"))
    project.write("requirements/dev.in", "-c ../pylock.toml\noak")
    project("lock").clean()
    assert project.pins("dev") == ["oak==1.0"]


class PrivateFiles(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {b64encode(b'me:hunter22').decode()}":
            super().do_GET()
            return
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def private_host(fork):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(PrivateFiles, directory=fork.folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_login_is_used_and_kept_nowhere(project, fork, private_host):
    fork.commit(["oak"])
    fork.git("update-server-info")
    project.write(INPUT, f"fork @ git+http://{private_host}/.git@main")
    project("lock").stopped(3, "git cannot read")
    project.write(INPUT, f"fork @ git+http://me:hunter22@{private_host}/.git@main")
    runs = [project("lock", "-v"), project("lock", "--check", "--offline"), project("verify", "-v")]
    assert [run.exit for run in runs] == [0, 0, 0], runs
    assert not any("hunter22" in run.out + run.err for run in runs)
    kept = [*project.cache.rglob("*"), project.lock_file(), companion(project)]
    assert not any(b"hunter22" in path.read_bytes() for path in kept if path.is_file())
