import hashlib
import json
import re
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx
import pytest

from noircode.client.errors import ApiError
from noircode.server import pairing
from tests.harness import wait_for

TUNNEL = "https://box.example"


@pytest.fixture
def visitor():
    """Makes clients with a cookie jar each."""
    with ExitStack() as stack:
        yield lambda noir, url=None: stack.enter_context(
            httpx.Client(base_url=url or noir.home.record().url, verify=False, trust_env=False, timeout=60)
        )


@pytest.fixture
def device(noir, visitor):
    client = visitor(noir)
    client.get(noir.api.post("/api/pair")["url"]).raise_for_status()
    yield client
    noir.api.call("DELETE", "/api/pair/device")


def path_of(link):
    return urlsplit(link["url"]).path


def test_a_link_works_once_and_only_hashes_are_kept(noir, visitor):
    first, second, link = visitor(noir), visitor(noir), noir.api.post("/api/pair")
    assert first.get("/").status_code == first.get("/web/sessions").status_code == 401
    first.head(link["url"])
    first.get(link["url"], headers={"Sec-Purpose": "prefetch"})
    assert not first.cookies
    cookie = first.get(link["url"]).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert first.get("/").status_code == first.get("/api/session").status_code == 200
    assert second.get(link["url"]).status_code == second.get("/api/session").status_code == 401
    [secret], stored = first.cookies.values(), noir.home.data / "devices.json"
    assert secret not in stored.read_text() and stored.stat().st_mode & 0o077 == 0
    assert hashlib.sha256(secret.encode()).hexdigest() not in json.dumps(noir.api.get("/api/pair/device"))


def test_links_and_devices_expire(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    book, began = pairing.Pairing(), pairing.now_ms()
    (_, late), (_, prompt) = book.invite(TUNNEL), book.invite(TUNNEL)
    book.redeem(prompt, "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Safari/604.1", False, [])
    assert book.link(late)
    monkeypatch.setattr(pairing, "now_ms", lambda: began + 6 * 60_000)
    assert not book.link(late)
    assert [device["name"] for device in book.expected()] == ["Safari on iPhone"]
    monkeypatch.setattr(pairing, "now_ms", lambda: began + 91 * 86_400_000)
    assert not book.expected()


def test_a_device_cannot_pair_others_or_act_as_the_terminal(noir, device):
    chat = noir.chat()
    for call in (
        "POST /api/pair",
        "GET /api/pair/device",
        "DELETE /api/pair/device",
        "POST /api/service/retire",
        "PUT /api/environment",
        "POST /api/trust",
        "PUT /api/provider/local/key",
        f"POST /api/session/{chat.id}/shell",
        f"POST /api/session/{chat.id}/shell%0A",
    ):
        assert device.request(*call.split()).status_code == 403, call
    record = {"uri": (noir.home.state / "service.json").as_uri()}
    replies = [device.post(f"/api/session/{chat.id}/prompt", json={"text": "read", "files": [record]})]
    assert replies[0].status_code == 400
    replies += [device.get(path) for path in ("/", "/api/info", f"/web/view?session={chat.id}")]
    assert all(noir.home.record().password not in reply.text for reply in replies)


def test_a_cookie_is_no_use_to_another_origin_or_host(device):
    assert device.get("/api/info", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert device.get("/api/info", headers={"Origin": "null"}).status_code == 403
    assert device.get("/api/info", headers={"Host": "elsewhere.example"}).status_code == 403
    assert device.get("/api/info", headers={"Sec-Fetch-Site": "same-site"}).status_code == 401


def test_no_fragment_is_served_without_a_cookie(noir, visitor):
    paths = noir.api.get("/openapi.json")["paths"]
    calls = [(method, re.sub(r"{\w+}", "x", path)) for path in paths for method in paths[path]]
    stranger = visitor(noir)
    answered = {path for method, path in calls if "UnauthorizedError" not in stranger.request(method, path).text}
    assert answered == {"/", "/pair/x", "/assets/x"}


def test_a_tunnel_is_answered_only_while_it_has_a_device(noir, visitor):
    tunnel, outside = visitor(noir), {"Host": "box.example", "Origin": TUNNEL}
    assert tunnel.get("/", headers=outside).status_code == 403
    link = noir.api.post("/api/pair", {"url": "HTTPS://Box.example:443/"})
    assert link["url"].startswith(f"{TUNNEL}/pair/")
    cookie = tunnel.get(path_of(link), headers={"Host": "box.example"}).headers["set-cookie"]
    assert "Secure" in cookie
    paired = {"Cookie": cookie.partition(";")[0]}
    assert tunnel.get("/api/info", headers=outside | paired).status_code == 200
    assert tunnel.get("/api/info", headers={"Origin": TUNNEL} | paired).status_code == 200  # it rewrote Host
    password = {"Authorization": f"Bearer {noir.home.record().password}"}
    assert tunnel.get("/api/info", headers=outside | password).status_code == 401
    noir.api.call("DELETE", f"/api/pair/device/{link['id']}")
    assert tunnel.get("/api/info", headers=outside | paired).status_code == 403


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"url": "http://box.example"}, "https"),
        ({"url": "https://box.example/code"}, "no path"),
        ({"listen": "0.0.0.0"}, "one IPv4 address"),
        ({"listen": "127.0.0.1:99999"}, "one IPv4 address"),
        ({"listen": "127.0.0.1", "url": TUNNEL}, "not both"),
    ],
)
def test_an_unsafe_or_odd_address_is_refused(noir, body, words):
    with pytest.raises(ApiError, match=words):
        noir.api.post("/api/pair", body)


def test_the_tls_listener_lasts_as_long_as_its_device_across_restarts(own_noir, visitor):
    own_noir.home.start()
    with pytest.raises(ApiError, match="already in use"):
        own_noir.api.post("/api/pair", {"listen": urlsplit(own_noir.home.record().url).netloc})
    link = own_noir.api.post("/api/pair", {"listen": "127.0.0.1"})
    address = ("127.0.0.1", urlsplit(link["url"]).port)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    phone = visitor(own_noir, link["url"].partition("/pair/")[0])
    assert link["url"].startswith("https://")
    assert "Secure" in phone.get(link["url"]).headers["set-cookie"]
    own_noir.home.stop()
    own_noir.home.start()
    wait_for(listening)
    shown = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(address))
    assert hashlib.sha256(shown).digest() == bytes.fromhex(link["fingerprint"])
    password = {"Authorization": f"Bearer {own_noir.home.record().password}"}
    assert phone.post("/api/pair", headers=password).status_code == 403
    with phone.stream("GET", "/api/event") as events:
        lines = events.iter_lines()
        assert "server.connected" in next(lines)
        own_noir.api.call("DELETE", "/api/pair/device")
        with suppress(httpx.RemoteProtocolError, httpx.ReadError):  # cut, rather than ended
            assert not any(lines)
    wait_for(lambda: not listening())
    assert "ERROR" not in own_noir.home.log()


def test_a_damaged_device_list_is_named_and_can_be_cleared(noir, device):
    (noir.home.data / "devices.json").write_text("[{")
    assert "devices.json cannot be read" in device.get("/api/info").json()["message"]
    noir.api.call("DELETE", "/api/pair/device")
    assert device.get("/api/info").status_code == 401


def test_the_server_imports_nothing_of_the_page_until_it_is_used():
    script = "import sys, noircode.server.main as m, noircode.server.app as a; a.all_endpoints(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jinja2", "markdown_it", "pygments", "segno", "cryptography"} & set(loaded)
