"""No secret reaches any output or file of any command, wherever it came from."""

import random
import string
from urllib.parse import quote, unquote

import pytest
from kit import entry, wheel

SECRETS = {"IN_LOGIN": "plainpassword", "IN_PATH": "p4thv4lue77", "IN_QUERY": "qu3ryv4lue88"}
FORMATS = ["text", "json", "markdown", "github"]


def test_no_secret_from_a_variable_is_shown_or_written(index, project):
    _, elm = index.publish(wheel("oak"), wheel("elm"))
    index.password = SECRETS["IN_LOGIN"]
    project.env["PIP_INDEX_URL"] = index.url_with(index.password)

    def drop_token(request):
        token = f"/{SECRETS['IN_PATH']}"
        if not request.path.startswith(token):
            return False
        request.path = request.path.removeprefix(token)
        request.do_GET()
        return True

    index.intercept = drop_token
    root = index.origin.replace("://", "://ci:${IN_LOGIN}@") + "/${IN_PATH}"
    project.env |= SECRETS | {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.root / "summary.md")}
    project.write(
        "requirements/requirements.in",
        f"--index-url {root}/simple\noak\nelm @ {root}/files/elm/{elm.filename}?v=${{IN_QUERY}}\n",
    )
    project.write("gone.txt", f"fir @ {root}/fir-1.0.zip?v=${{IN_QUERY}} --hash=sha256:{'0' * 64}\n")
    project.write("broken.txt", f"-r {root}/more.txt?v=${{IN_QUERY}}\n{root}/nameless?v=${{IN_QUERY}}\n")
    demo = project.put(wheel("demo", needs=["oak"]))
    lock = str(project.lock_file("requirements"))
    runs = [
        (0, "lock"),
        (0, "verify", "--deep"),
        (1, "verify", "gone.txt", "broken.txt"),
        (0, "diff", "gone.txt", lock),
        (1, "export", lock),
        (0, "run", demo),
    ]
    written = {}
    for number, (status, *arguments) in enumerate(runs):
        files = ["--json", f"{number}.json", "--junit", f"{number}.xml"]
        outcome = project.plain(*arguments, "-v", "--format", FORMATS[number % len(FORMATS)], *files)
        assert outcome.exit == status, outcome
        written[tuple(arguments)] = (outcome.out + outcome.err).encode()
    for folder in (project.root, project.cache, project.temporary):
        written |= {path: bytes(path) + path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert project.root / "summary.md" in written
    assert any(SECRETS["IN_QUERY"] in request["url"] for request in index.requests)
    leaks = [(where, name) for where in written for name in SECRETS if SECRETS[name].encode() in written[where]]
    assert leaks == []


ALPHABETS = [
    string.ascii_letters + string.digits,
    string.ascii_letters,
    string.ascii_lowercase,
    string.digits,
    "0123456789abcdef",
    string.ascii_letters + string.digits + "-_.~",
    string.ascii_letters + string.digits + "+=/@:&'\\",
]
PLACES = ["path", "password", "user"]
ORIGINS = ["flag", "pip variable", "pip.conf", "our variable", "variable in an input", "sources"]


def serve_behind(index, token):
    """Have the index answer under /TOKEN too, and repeat the token in each link."""
    page, prefix = index.page, f"/{quote(token, safe='')}"

    def drop_token(request):
        first, _, rest = request.path[1:].partition("/")
        if unquote(first) != token:
            return False
        request.path = f"/{rest}"
        request.do_GET()
        return True

    def with_token(name):
        body, kind = page(name)
        return body.replace(b"../..", f"{index.origin}{prefix}".encode()), kind

    index.intercept, index.page = drop_token, with_token
    return f"{index.origin}{prefix}/simple"


def name_the_index(project, origin, url, tmp_path):
    """Give the index's URL in one of the ways that users have. Returns the flags that this takes."""
    project.write("requirements/main.in", "oak\n")
    if origin == "flag":
        return ["--index-url", url]
    if origin == "pip.conf":
        del project.env["PIP_INDEX_URL"]
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {url}\n")
        project.env["PIP_CONFIG_FILE"] = str(tmp_path / "pip.conf")
    elif origin == "variable in an input":
        project.write("requirements/main.in", "--index-url ${FEED}\noak\n")
    elif origin == "sources":
        project.settings('sources = { oak = "${FEED}" }')
    project.env[{"pip variable": "PIP_INDEX_URL", "our variable": "WHEELPROOF_INDEX_URL"}.get(origin, "FEED")] = url
    return []


@pytest.mark.parametrize("seed", range(18))
def test_no_secret_in_the_url_of_an_index_is_shown_or_written(seed, index, project, tmp_path):
    chance = random.Random(seed)
    token = "".join(chance.choices(ALPHABETS[seed % len(ALPHABETS)], k=chance.randint(16, 40)))
    place, origin = PLACES[seed // len(ORIGINS)], ORIGINS[seed % len(ORIGINS)]
    login = {"password": "ci:TOKEN", "user": chance.choice(["TOKEN", "TOKEN:", "TOKEN:x-oauth-basic"])}.get(place)
    if login:
        url = index.url.replace("://", f"://{login.replace('TOKEN', quote(token, safe=''))}@")
    else:
        url = serve_behind(index, token)
    index.publish(wheel("oak"))
    flags = name_the_index(project, origin, url, tmp_path)
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.root / "summary.md")}
    demo = project.put(wheel("demo", needs=["oak"]))

    def run(*arguments):
        files = ["--json", f"{arguments[0]}.json", "--junit", f"{arguments[0]}.xml"]
        return project.plain(*arguments, *flags, "-v", "--format", chance.choice(FORMATS), *files)

    outcomes = [run("run", demo), run("export", str(project.lock_file()))]
    index.fail_with(500)
    outcomes.append(run("verify", "--deep"))
    assert [outcome.exit for outcome in outcomes] == [0, 0 if login else 1, 3], outcomes
    written = [(outcome.out + outcome.err).encode() for outcome in outcomes]
    for folder in (project.root, project.cache, project.temporary):
        written += [bytes(path) + path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for spelling in (token, quote(token, safe="")):
        assert [text for text in written if spelling.encode() in text] == []


@pytest.mark.parametrize("login", ["Zk8qT3vXw91L", "Zk8qT3vXw91L:", "Zk8qT3vXw91L:${UNSET}", "Zk8qT3vXw91L:x"])
def test_a_token_as_a_user_name_stays_out_of_the_lock(login, index, project):
    oak = index.publish(wheel("oak"))
    project.env["UNSET"] = "x"
    url = index.file_url(oak).replace("://", f"://{login}@")
    project.write("requirements/main.in", f"-i {index.url.replace('://', f'://{login}@')}\noak @ {url}\n")
    outcome = project("lock")
    assert outcome.found == ["warning credentials"] * 2
    assert "Zk8q" not in outcome.out + project.lock_file().read_text()


def test_a_token_that_an_input_spells_out_in_a_path_is_not_copied(index, project):
    index.publish(wheel("oak"))
    project.write("requirements/main.in", f"-i {serve_behind(index, 'Zk8qT3vXw91LmN4pR7sY')}\noak\n")
    outcome = project("lock")
    assert outcome.exit == 2 and "${VARIABLE}" in outcome.report["error"]
    assert "Zk8q" not in outcome.out + outcome.err and not project.lock_file().exists()


@pytest.mark.parametrize("part", ["python-virtual-repository", "rocm6.2.4", "3f2504e0-4f89-11d3-9a0c-0305e82c3301"])
def test_a_name_or_an_id_that_the_project_spells_out_is_no_secret(part, index, project):
    index.publish(wheel("oak"))
    url = project.env["PIP_INDEX_URL"] = serve_behind(index, part)
    project.write("requirements/main.in", f"-i {url}\noak\n")
    project("lock")
    project.settings(f'index-url = "{url}"')
    project.write("pins.txt", entry(index.projects["oak"][0]))
    project("export", "pins.txt").clean()
    assert part in project.lock_file().read_text() and part in (project.root / "pylock.toml").read_text()


@pytest.mark.parametrize("value", ["Zk8qT3vXw91LmN4p", "hunter2", 'it\'s \\ "odd"', "first line\nsecond line"])
def test_a_secret_variable_is_masked_in_what_a_wheel_says(value, project):
    project.env |= {"PUBLISH_TOKEN": value, "GIT_AUTHOR_NAME": "RuntimeError"}
    code = "import os\nraise RuntimeError(os.environ['PUBLISH_TOKEN'], 'refused')"
    finding = project("test", project.put(wheel("app", files={"app/__init__.py": code}))).only("import-failed")
    assert "RuntimeError: ('****', 'refused')" in finding["message"]
