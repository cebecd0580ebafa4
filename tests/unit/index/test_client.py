"""Who an index lets in, what its refusals mean, and how little is downloaded from one that lists no digests."""

import contextlib
import hashlib
import json
from dataclasses import replace

import pytest
import trustme
from kit import Server, entry, wheel
from kit.programs import is_wine
from packaging.version import Version

from wheelproof.index.cache import Cache, scrubbed
from wheelproof.index.client import Client
from wheelproof.index.listings import parse_listing
from wheelproof.index.pipconfig import PipConfig
from wheelproof.index.pool import Indexes
from wheelproof.index.sources import IndexChoice, source_for
from wheelproof.index.store import Store, checked_sha256
from wheelproof.model.errors import Mismatch, Unavailable
from wheelproof.model.findings import Defect
from wheelproof.model.locks import Option
from wheelproof.model.pins import Pin, Requirement
from wheelproof.model.releases import SDIST, IndexFile
from wheelproof.model.targets import Platform, Python, Target

LINUX = Target(Python.parse("3.11"), Platform.parse("linux"))
SOURCE = source_for("https://index.example/simple")
TAGS = ("win_amd64", "macosx_11_0_arm64", "manylinux_2_17_x86_64")


@pytest.fixture
def connect(tmp_path):
    """Starts a run. All runs share one cache."""
    with contextlib.ExitStack() as stack:

        def start(url, absent_on_403=(), **settings):
            pip = PipConfig(index_url=url, retries=0, **settings)
            client = Client(
                pip,
                Cache(tmp_path),
                lambda *_: None,
                offline=False,
                timeout=10,
                connections=2,
                absent_on_403=absent_on_403,
            )
            stack.callback(client.close)
            return Indexes(IndexChoice(pip), client, Store(client, lambda: tmp_path))

        yield start


@pytest.fixture
def secure():
    """An index whose certificate no authority vouches for, and that authority."""
    authority = trustme.CA()
    with Server(authority) as server:
        server.publish(wheel("oak"))
        yield server, authority


def as_bucket(index, headers=None):
    index.publish(wheel("elm"))
    index.intercept = lambda request: "oak" in request.path and request.send(403, b"", headers)


def test_the_agent_names_us_and_passes_for_an_installer(index, connect):
    connect(index.url).pool().project("oak")
    agent = index.requests[0]["headers"]["User-Agent"]
    assert agent.startswith("wheelproof ")
    assert " pip/" in agent


def test_a_bucket_is_open_though_its_403_comes_first(index, connect):
    as_bucket(index)
    indexes = connect(index.url)
    indexes.remember_logins([Requirement("oak"), Requirement("elm")])
    assert indexes.pool().project("oak").pages == []


def test_a_buckets_front_page_can_lead_to_the_proof(index, connect):
    as_bucket(index)
    index.documents["/simple/"] = b'<a href="elm/">elm</a>'
    assert connect(index.url).pool().project("oak").pages == []


def test_a_403_with_no_page_served_needs_the_setting(index, connect):
    index.fail_with(403)
    with pytest.raises(Unavailable, match="absent-on-403"):
        connect(index.url).pool().project("oak")
    assert connect(index.url, [f"{index.url}/"]).pool().project("oak").pages == []


@pytest.mark.parametrize("login", ["sent", "asked for"])
def test_a_403_that_involves_a_login_is_an_outage(index, connect, login):
    as_bucket(index, {"WWW-Authenticate": "Basic"} if login == "asked for" else None)
    indexes = connect(index.url_with("invented-pass") if login == "sent" else index.url)
    indexes.remember_logins([Requirement("elm")])
    with pytest.raises(Unavailable, match="403"):
        indexes.pool().project("oak")


def test_refused_logins_do_not_make_a_server_count_as_down(index, connect):
    index.publish(wheel("elm"))
    index.intercept = lambda request: "oak" in request.path and request.send(401)
    pool = connect(index.url).pool()
    for number in range(15):
        with pytest.raises(Unavailable, match="401"):
            pool.project(f"oak{number}")
    assert pool.project("elm").pages


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_a_trusted_host_holds_only_for_its_own_file(secure, connect):
    server, _ = secure
    indexes = connect(server.url)
    (file,) = indexes.pool([Option("--trusted-host", "localhost")]).project("oak").files(Version("1.0"))
    assert indexes.store.path(file).exists()
    with pytest.raises(Unavailable, match="certificate is not trusted"):
        indexes.pool().project("oak")


def test_the_native_store_checks_certificates(secure, connect):
    server, _ = secure
    with pytest.raises(Unavailable, match="certificate is not trusted"):
        connect(server.url, uses_native_trust=True).pool().project("oak")


@pytest.mark.skipif(is_wine(), reason="Wine refuses the chain engine that truststore makes for a bundle")
def test_the_native_store_takes_pips_bundle(secure, connect, tmp_path):
    server, authority = secure
    bundle = str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(bundle)
    assert connect(server.url, uses_native_trust=True, cert=bundle).pool().project("oak").pages


@pytest.mark.parametrize(
    ("url", "trusted", "is_insecure"),
    [
        ("http://index.example/simple", "other.example", True),
        ("http://index.example:81/simple", "index.example:82", True),
        ("http://index.example:81/simple", "index.example:81", False),
        ("http://index.example:81/simple", "INDEX.example", False),
        ("https://index.example/simple", "", False),
        ("http://localhost/simple", "", False),
        ("http://[::1]:81/simple", "", False),
    ],
)
@pytest.mark.parametrize("name", ["--extra-index-url", "--find-links"])
def test_plain_http_needs_loopback_or_trust(index, connect, name, url, trusted, is_insecure):
    options = [Option(name, url), Option("--trusted-host", trusted)]
    assert bool(list(connect(index.url).insecure(options))) == is_insecure


def test_no_pool_has_an_insecure_source_unless_the_finding_is_ignored(connect):
    indexes = connect("http://index.example/simple")
    with pytest.raises(Defect):
        indexes.pool()
    assert replace(indexes, is_ignored=lambda _: True).pool().sources


def checked(connect, index, *packages):
    """Check a pin in a new run. Returns the hashes found, and the statuses of the replies for each platform's file."""
    index.requests.clear()
    pin = Pin("oak", Version("1.0"), frozenset(f"sha256:{package.digest()}" for package in packages))
    release = connect(index.url).pool().for_pins({LINUX: [pin]}).release(pin)
    statuses = {tag: request["status"] for request in index.requests for tag in TAGS if tag in request["path"]}
    return {file.sha256 for file in release.files} - {None}, statuses


def test_with_no_digests_only_the_needed_files_are_hashed_and_only_once(index, connect):
    index.algorithm = None
    windows, _, linux = index.publish(*[wheel("oak", tag=f"py3-none-{tag}") for tag in TAGS])
    assert checked(connect, index, linux) == ({linux.digest()}, {TAGS[2]: 200})
    both = {linux.digest(), windows.digest()}
    assert checked(connect, index, linux, windows) == (both, {TAGS[2]: 206, TAGS[0]: 200})
    assert checked(connect, index, linux, windows) == (both, {TAGS[2]: 206})


@pytest.mark.parametrize("ranges", [True, False])
def test_a_remembered_hash_does_not_hide_a_replaced_file(index, connect, ranges):
    index.algorithm = None
    index.ranges = ranges
    oak = index.publish(wheel("oak"))
    checked(connect, index, oak)
    rebuilt = wheel("oak", files={"oak/__init__.py": "changed = True"})
    index.projects["oak"] = [rebuilt]
    found, _ = checked(connect, index, oak)
    assert found == {rebuilt.digest()}


def test_audit_asks_the_next_index_and_lists_a_private_package(index, other_index, project):
    oak, elm = index.publish(wheel("oak"), wheel("elm"))
    other_index.publish(oak)
    index.intercept = lambda request: request.path.startswith("/pypi/") and request.send(403)
    other_index.documents["/pypi/oak/1.0/json"] = b'{"vulnerabilities": []}'
    outcome = project.verify(entry(oak) + entry(elm), "--audit", "--extra-index-url", other_index.url)
    outcome.only("warning unverified", "elm", "not audited")


def test_scrubbed_json_still_parses():
    body = json.dumps({"description": '<img src="https://index.example/?token=abc">'}).encode()
    assert json.loads(scrubbed(body, SOURCE)) == {"description": '<img src="https://index.example/?token=****">'}
    assert b"abc" not in scrubbed(b'{"url": "a?x=1\\u0026token=abc"}', SOURCE)


@pytest.mark.parametrize(
    "text",
    [
        "<html><title>root/pypi: oak</title><a href='/'>home</a></html>",
        "<html><body><div id='app'></div></body></html>",
        "<html><a href='/'><img src='logo.png'></a></html>",
        "<base href='http://['><a href='oak-1.0.tar.gz'></a>",
    ],
)
def test_a_page_that_is_no_listing_does_not_read_as_absent(text):
    with pytest.raises(Unavailable):
        parse_listing(text.encode(), SOURCE.url, SOURCE, "oak")


def test_an_unknown_algorithm_does_not_displace_a_known_one(tmp_path):
    hashes = frozenset({f"md5:{hashlib.md5(b'right').hexdigest()}", "whirlpool:00"})
    path = tmp_path / "oak-1.tar.gz"
    path.write_bytes(b"wrong")
    with pytest.raises(Mismatch, match="md5"):
        checked_sha256(IndexFile("oak", None, path.name, SDIST, SOURCE, hashes=hashes), path)
