"""Refusals are tried on loopback alone. Other ranges are only values for the guard's functions."""

import asyncio
import base64
import shutil
import socket
from pathlib import Path

import pytest
from helpers import by_image, contents
from web_server import WebServer
from yarl import URL

from plantseg.errors import BadFileError
from plantseg.io.addresses import without_credentials, without_queries
from plantseg.remote.guard import is_public, is_this_machine, public_socket
from plantseg.remote.web import _refuse_private
from plantseg.review.session import Session

REFUSED = "on this machine or a private network"


def errors():
    return [row["error"] for row in by_image().values()]


@pytest.fixture
def forbidden(server):
    try:
        other = WebServer("127.0.0.2")
    except OSError:
        pytest.skip("needs a second loopback address")
    with other:
        other.files = server.files
        yield other


def test_which_numbers_are_public():
    private = """127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254
        100.64.0.1 192.0.0.192 168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1
        fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""
    assert not any(map(is_public, private.split()))
    assert all(map(is_public, ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e"]))


@pytest.mark.parametrize("number", ["10.1.2.3", "192.168.1.1", "169.254.0.9", "fe80::1"])
def test_a_name_is_refused_if_any_of_its_numbers_is_private(number, monkeypatch):
    """The resolver is a mock, and nothing that is called here can connect."""
    answers = [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (x, 80)) for x in ("1.2.3.4", number)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: answers)
    monkeypatch.setattr("plantseg.remote.guard.is_this_machine", lambda *_: False)
    with pytest.raises(BadFileError, match=REFUSED):
        asyncio.run(_refuse_private(URL("http://scans.example/a.jpg")))
    with pytest.raises(PermissionError, match=REFUSED):
        public_socket(answers.pop())
    asyncio.run(_refuse_private(URL("http://scans.example/a.jpg")))


def test_this_machine_is_known_by_its_route(server):
    assert is_this_machine(socket.AF_INET, server.server_address)


def test_an_archive_may_not_name_this_machine(server, archive, predict):
    hosts = "127.0.0.1", "localhost", "LOCALHOST", "[::ffff:127.0.0.1]", "a@127.0.0.1"
    places = [f"http://{x}:{server.server_port}/{n}.png" for n, x in enumerate(hosts, 1)]
    assert predict(archive(*places), allow_host=None).counts.failed == len(hosts)
    assert all(REFUSED in error for error in errors())
    assert not server.requests
    assert predict("dwca.zip", allow_host=f"127.0.0.1:{server.server_port + 1}").counts.ok == 0
    assert predict("dwca.zip", allow_host=f"127.0.0.1:{server.server_port}").counts.ok == 2


def test_an_archive_may_name_only_the_web(server, archive, predict):
    (secret := Path("secret.png")).write_bytes(server.files["/1.png"])
    server.faults["/2.png"] = [(302, {"Location": secret.absolute().as_uri()})]
    places = secret.absolute().as_uri(), "secret.png", "s3://bucket/a.png", "/2.png"
    assert predict(archive(*places)).counts.failed == 4
    assert all(error.endswith("is not an http or https address") for error in errors())


@pytest.mark.parametrize("is_own", [False, True])
def test_a_redirect_is_checked_too(server, forbidden, archive, predict, is_own):
    server.faults["/1.png"] = [(307, {"Location": f"{forbidden.url}/1.png"})] * 2
    source = f"{server.url}/1.png".replace("//", "//me:secret@") if is_own else archive("/1.png")
    predict(source)
    assert "pass --allow-host 127.0.0.2" in errors()[0]
    assert not forbidden.requests
    assert predict(source, allow_host=["127.0.0.1", "127.0.0.2"]).counts.ok == 1
    assert "Authorization" not in forbidden.requests[0][-1]


def test_a_name_that_changes_its_answer_gets_no_connection(server, archive, predict, monkeypatch):
    async def passes(_):
        pass

    monkeypatch.setattr("plantseg.remote.web._refuse_private", passes)
    assert predict(archive("/1.png"), allow_host=None).counts.failed == 1
    assert not server.requests


def test_a_proxy_is_used_and_is_no_way_round(server, forbidden, archive, predict, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("http_proxy", server.url)
    server.files[place := f"{forbidden.url}/1.png"] = server.files["/1.png"]
    assert predict(archive(place)).counts.failed == 1
    assert not server.requests
    assert predict("dwca.zip", allow_host="127.0.0.2").counts.ok == 1
    assert (server.paths, forbidden.paths) == ([place], [])


def test_a_name_that_only_the_proxy_knows_needs_allowing(server, archive, predict, monkeypatch):
    async def unknown(_):
        raise socket.gaierror

    monkeypatch.setattr("plantseg.remote.web._refuse_private", unknown)
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("http_proxy", server.url)
    predict(archive("/1.png"), allow_host=None)
    assert errors()[0].endswith("to leave that to the proxy, pass --allow-host 127.0.0.1")
    assert not server.requests


def test_someone_elses_folder_opens_no_private_host_in_review(server, archive, predict):
    predict(archive("/1.png"))
    shutil.copytree("out", "sent")
    with pytest.raises(BadFileError, match=REFUSED):
        Session(Path("sent")).folder.image_file("127.0.0.1/1.png")
    assert len(server.requests) == 1


def test_credentials_are_sent_and_reach_no_output(cli, server):
    site = server.url.replace("//", "//me:hush1@")
    server.faults["/2.png"] = [(302, {"Location": f"{server.url}/3.png?k=hush2"})]
    Path("list.csv").write_text(
        "image_url,notes\n"
        f"{site}/1.png?k=hush3%2Fx,see {site}/page?id=7&token=hush4\n"
        f"{site}/2.png,\n{site}/gone.png?X-Amz-Signature=hush5,\n"
        f"{site}/4.png;jsessionid=hush6,\nhttp://me:hush/7@127.0.0.1/5.png,\n"
    )
    own = f"{site}/6.png?k=hush8"
    options = "--out", "out", "--task", "herbarium", "--allow-host", "127.0.0.1", "--json"
    ran = cli("predict", "list.csv", own, *options)
    assert ran.report["counts"] == {"ok": 3, "failed": 3, "reused": 0}
    written = contents("out")
    assert "hush" not in ran.out + ran.err + "".join(written)
    assert not [name for name, content in written.items() if b"hush" in content]
    assert f"see {server.url}/page?id=7&token=…" in [x["notes"] for x in by_image().values()]
    login = f"Basic {base64.b64encode(b'me:hush1').decode()}"
    assert {headers["Authorization"] for *_, headers in server.requests} == {login}
    assert "/1.png?k=hush3%2Fx" in [target for _, _, target, _ in server.requests]
    assert cli("predict", "list.csv", own, *options).report["counts"]["reused"] == 3


def test_what_is_no_secret_stays():
    for text in ("https://a.org/s?irn=12&x=1", "me@a.org", "http://a.org:80/b@2x.jpg | http://c/d"):
        assert without_credentials(text) == text
    assert without_queries("http://a/b?c=d e | http://f/g") == "http://a/b?… | http://f/g"
