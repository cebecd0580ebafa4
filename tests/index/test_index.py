"""Indexes as they really are: dialects, logins, outages, and the cache."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from kit import Server, entry, sdist, wheel
from kit.programs import is_wine

SECRET = "invented-pass-123"


@pytest.fixture
def pinned(index):
    return entry(index.publish(wheel("oak")))


def heavy():
    return wheel("oak", needs=["fir"], files={"oak/table": random.Random(0).randbytes(3_000_000)})


def assert_kept_secret(project, outcome):
    cached = b"".join(path.read_bytes() for path in project.cache.rglob("*") if path.is_file())
    assert SECRET not in outcome.out + outcome.err and SECRET.encode() not in cached


@pytest.mark.parametrize(
    "dialect",
    [
        {"form": "html"},
        {"sidecars": False},
        {"sidecars": False, "ranges": False},
        {"form": "html", "sidecars": False},
        {"form": "html", "algorithm": "md5"},
        {"form": "html", "algorithm": None, "sidecars": False},
    ],
    ids=str,
)
def test_each_dialect_gives_the_same_verdict_and_serves_offline(index, project, dialect):
    vars(index).update(dialect)
    text = entry(index.publish(heavy()), extra_hash="77" * 32)
    assert project.verify(text).found == ["dependency-missing", "hash-unknown"]
    assert len({(r["path"], r["headers"]["Range"]) for r in index.requests}) == len(index.requests)
    assert (sum(r["size"] for r in index.requests) < 500_000) == (index.ranges and index.algorithm == "sha256")
    index.requests.clear()
    assert project.verify(text, "--offline").found == ["dependency-missing", "hash-unknown"]
    assert not index.requests


def test_an_advertised_sidecar_that_is_absent_falls_back(index, project):
    index.intercept = lambda request: request.path.endswith(".metadata") and request.send(404)
    project.verify(entry(index.publish(heavy()))).only("dependency-missing", "fir")


def test_a_file_index(project):
    oak = wheel("oak")
    project.put(oak, "tree/oak")
    project.write("tree/oak/index.html", f'<a href="{oak.filename}#sha256={oak.digest()}">x</a>')
    project.env["PIP_INDEX_URL"] = (project.root / "tree").as_uri()
    project.verify(entry(oak) + entry(wheel("elm"))).only("not-found", "elm")
    project.env["PIP_INDEX_URL"] += "-unmounted"
    project.verify(entry(oak)).stopped(3, "no such folder")


OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
OUTAGES = {
    "HTTP 503": lambda request: request.send(503),
    "a login is needed": lambda request: request.send(403),
    "login or error page": lambda request: request.send(200, b"<html><body><a href='/sso'>Sign in</a></body></html>"),
    "not the simple API": lambda request: request.send(200, b'{"detail": "maintenance"}'),
    "reply was cut off": lambda request: request.raw(OK + b"Content-Length: 500\r\n\r\n<html>"),
    "page was cut off": lambda request: request.raw(OK + b'\r\n<html><body><a href="oak-0.1.tar.gz">x</a>'),
    "the page was cut": lambda request: request.send(200, b'<a href="oak-0.1.tar.gz">x</a><a href="oak-1.'),
    "too slow": lambda request: request.raw(OK + b"\r\n", *[b" "] * 100, pause=0.2),
    "timed out": lambda request: request.raw(OK, *[b"X"] * 100, pause=0.2),
    "limit of 256 MB": lambda request: request.raw(OK + b"Content-Length: 999999999\r\n\r\n"),
    "too many redirects": lambda request: request.send(302, b"", {"Location": request.path}),
    "links to a file: URL": lambda request: request.send(302, b"", {"Location": "file:///nowhere/"}),
    "a wait of 900 s": lambda request: request.send(429, b"", {"Retry-After": 900}),
    "cannot be reached": lambda request: request.raw(),
}


@pytest.mark.parametrize("cause", OUTAGES)
def test_an_outage_is_incomplete_and_names_its_cause(index, project, pinned, cause):
    index.intercept = OUTAGES[cause]
    project.verify(pinned, "--timeout", "1.5").stopped(3, cause)


def test_an_outage_does_not_hide_another_pins_defect(index, project, pinned):
    index.intercept = lambda request: "oak" in request.path and request.send(500)
    project.verify(pinned + entry(index.publish(wheel("elm", yanked="bad")))).only("yanked", "elm")


def test_an_error_page_is_not_hashed_as_a_wheel(index, project, pinned):
    index.algorithm, index.projects["oak"][0].served = None, b"<html>Session expired</html>"
    project.verify(pinned).stopped(3, "login or error page")


def test_retry_after_is_waited_out(index, project, pinned):
    times = []
    index.intercept = lambda r: (
        times.append(time.monotonic()) or (len(times) == 1 and r.send(503, b"", {"Retry-After": 1}))
    )
    project.verify(pinned).clean()
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("route", ["url", "variable", "netrc", "pip.conf", "keyring"])
def test_each_way_to_log_in(index, project, pinned, route):
    index.password = SECRET
    project.verify(pinned).stopped(3, "401")
    if route == "url":
        project.env["PIP_INDEX_URL"] = index.url_with(SECRET)
    elif route == "variable":
        project.env["FEED"], pinned = SECRET, f"-i {index.url_with('${FEED}')}\n{pinned}"
    elif route == "netrc":
        project.env["NETRC"] = str(project.write("netrc", f"machine 127.0.0.1 login ci password {SECRET}\n"))
    elif route == "pip.conf":
        del project.env["PIP_INDEX_URL"]
        text = f"[global]\nextra-index-url =\nfind-links =\nindex-url = {index.url_with(SECRET)}\n"
        project.env["PIP_CONFIG_FILE"] = str(project.write("pip.conf", text))
    else:
        project.write("bin/keyring", f"#!/bin/sh\nprintf 'ci\\n{SECRET}\\n'\n").chmod(0o755)
        project.write("bin/keyring.cmd", f"@echo ci\r\n@echo {SECRET}\r\n")
        project.env["PATH"] = f"{project.root / 'bin'}{os.pathsep}{project.env['PATH']}"
    assert_kept_secret(project, project.verify(pinned, "-v").clean())


def test_a_login_that_the_page_repeats_stays_out_of_the_cache(index, project):
    oak = index.publish(wheel("oak"))
    link = index.file_url(oak).replace("://", f"://ci:{SECRET}@")
    index.password, project.env["PIP_INDEX_URL"] = SECRET, index.url_with(SECRET)
    index.documents["/simple/oak/"] = f'<a href="{link}?token={SECRET}#sha256={oak.digest()}">x</a>'.encode()
    assert_kept_secret(project, project.verify(entry(oak), "-v").clean())


def test_a_locks_own_index_is_used_and_gets_no_other_login(index, other_index, project):
    project.env["PIP_INDEX_URL"] = index.url_with(SECRET)
    text = entry(other_index.publish(wheel("oak")))
    assert project.verify(f"-i {other_index.url}\n{text}").only("warning index-override")["line"] == 1
    project.verify(f"-i {index.origin}/another-feed\n{text}")
    assert not any(request["headers"]["Authorization"] for request in index.requests + other_index.requests)
    assert "not-found" in project.verify(f"-i {other_index.url}\n{text}", "--index-url", index.url).found


def test_a_redirect_to_another_host_drops_the_login(index, other_index, project):
    project.env["PIP_INDEX_URL"] = index.url_with(SECRET)
    index.intercept = lambda request: request.send(302, b"", {"Location": other_index.origin + request.path})
    project.verify(entry(other_index.publish(wheel("oak")))).clean()
    assert [request["headers"]["Authorization"] for request in other_index.requests] == [None, None]


def test_an_unset_variable_is_named(project, pinned):
    assert "${FEED_URL} is not set" in project.verify("-i ${FEED_URL}\n" + pinned).reasons("verify")


def test_a_mirror_is_no_rival_but_a_namesake_is(index, other_index, project):
    first, second = index.publish(wheel("oak"), wheel("oak", "2.0"))
    other_index.publish(first)
    project.put(second, "mirror/oak")
    project.verify(entry(first), "--extra-index-url", other_index.url, "--extra-index-url", "mirror").clean()
    other_index.publish(wheel("oak", "99"))
    project.verify(entry(first), "--extra-index-url", other_index.url).only("warning multiple-indexes", "oak")


def test_a_private_certificate_authority(project):
    authority = trustme.CA()
    with Server(authority) as secure:
        project.env["PIP_INDEX_URL"], text = secure.url, entry(secure.publish(wheel("oak")))
        project.verify(text).stopped(3, "certificate is not trusted")
        project.verify("--trusted-host localhost\n" + text).clean()
        if is_wine():  # its store takes no bundle from truststore
            project.env["PIP_USE_DEPRECATED"] = "legacy-certs"
        project.env["PIP_CERT"] = str(project.write("ca.pem", authority.cert_pem.bytes()))
        project.verify(text).clean()
        project.write("requirements/main.in", "oak\n")
        project("lock").clean()


def test_a_proxy_carries_our_requests_and_not_the_engines(index, other_index, project, engine):
    other_index.publish(wheel("oak"))  # it answers for the index, as a caching proxy would
    project.env["http_proxy"] = other_index.origin
    project.write("requirements/main.in", "oak\n")
    project("lock").clean()
    assert not index.requests and all(r["url"].startswith(index.origin) for r in other_index.requests)


def test_pages_are_revalidated_and_metadata_is_kept(index, project, pinned):
    index.etags = True
    project.verify(pinned).clean()
    index.requests.clear()
    project.verify(pinned).clean()
    assert [request["status"] for request in index.requests] == [304]
    index.projects["oak"][0].yanked = "late"
    project.verify(pinned).only("yanked")
    project.verify(pinned, "--offline").only("yanked")


def test_a_damaged_or_unusable_cache_does_no_harm(index, project, pinned):
    index.etags = True
    project.verify(pinned, "--deep").clean()
    for path in filter(os.path.isfile, project.cache.rglob("*")):
        path.write_bytes(path.read_bytes()[:-3] + b"???")
    project.verify(pinned, "--offline").stopped(3, "--offline")
    project.verify(pinned).clean()
    project.verify(pinned, "--offline").clean()
    project.verify(pinned, "--deep", "--cache-dir", str(project.root / "pins.txt/below-a-file")).clean()


def test_runs_can_share_a_cache(index, project):
    index.etags = True
    project.write("pins.txt", "".join(entry(index.publish(wheel(f"tree{n}"))) for n in range(30)))
    with ThreadPoolExecutor(4) as pool:
        assert [outcome.exit for outcome in pool.map(lambda _: project("verify", "pins.txt"), range(4))] == [0] * 4
    project("verify", "pins.txt", "--offline").clean()


def test_an_sdist_whose_version_has_a_dash_is_not_taken_for_the_release_before_it(index, project):
    _, later = index.publish(wheel("oak"), sdist("oak", "1.0-1"))
    project.verify(entry(later, head="oak==1.0.post1")).only("warning sdist-only")


@pytest.mark.parametrize("trouble", ["stall", "503"])
def test_a_request_is_retried_as_often_as_pip_retries_it(trouble, index, project):
    del project.env["PIP_RETRIES"]
    text = entry(index.publish(wheel("oak")))
    if trouble == "stall":
        index.intercept = lambda request: len(index.requests) == 1 and request.raw(b"", pause=1)
    else:
        index.intercept = lambda request: len(index.requests) <= 3 and request.send(503)
    project.verify(text, "--timeout", "0.3").clean()
