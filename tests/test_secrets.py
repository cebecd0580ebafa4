"""No secret from a variable reaches any output or file of any command."""

from kit import wheel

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
        (0, "lock", "--pre"),  # so that the engine runs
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
