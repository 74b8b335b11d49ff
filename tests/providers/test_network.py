"""Connections, proxies and certificates."""

import asyncio
import select
import socket
import socketserver
import ssl
import threading

import httpx
import pytest
import trustme

from noircode.providers.network import Network, network_for
from noircode.providers.transport import DirectTransport
from noircode.runtime.model import ModelError
from tests.providers.loopback import Response, as_json
from tests.providers.talk import Talk, said
from tests.providers.vendors import Chat

pytestmark = pytest.mark.anyio


@pytest.fixture
def private(serve, tmp_path):
    """A fake whose certificate is from an authority of its own, and that authority's file."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return serve(Chat(tls)), str(tmp_path / "ca.pem")


@pytest.fixture
def proxy(private):
    """Tunnels to the private fake alone."""
    heads = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            heads.append(self.request.recv(65536))
            if b"Basic bWU6b3Blbi1zZXNhbWU=" not in heads[-1]:
                self.request.sendall(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection(private[0].server_address) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {self.request: far, far: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}", heads
        server.shutdown()


async def failure(model):
    with pytest.raises(ModelError) as caught:
        await Talk().step(model)
    return caught.value


async def test_a_private_authority_is_trusted_only_when_named(private, connect):
    vendor, authority = private
    error = await failure(connect(vendor))
    assert error.kind == "invalid" and "ca_file" in error.message and not vendor.requests
    assert "missing.pem" in (await failure(connect(vendor, network=Network(None, ("missing.pem",))))).message
    model = connect(vendor, network=network_for(vendor.url, {"SSL_CERT_FILE": authority}), headers={"X-Team": "a"})
    assert [said(await Talk().step(model)) for _ in range(2)] == ["Done."] * 2
    assert {(request.port, request.headers["x-team"]) for request in vendor.requests} == {
        (vendor.requests[0].port, "a")
    }


async def test_through_a_proxy(private, proxy, connect):
    (vendor, authority), (address, heads) = private, proxy
    model = connect(vendor, network=Network(f"http://me:open-sesame@{address}", (authority,)))
    assert said(await Talk().step(model)) == "Done."
    assert heads[0].startswith(b"CONNECT 127.0.0.1:") and b"sk-test" not in heads[0]
    for wrong in (f"http://me:not-sesame@{address}", f"ftp://me:not-sesame@{address}"):
        error = await failure(connect(vendor, network=Network(wrong, (authority,))))
        assert error.kind == "invalid" and "proxy" in error.message and "sesame" not in error.message


@pytest.mark.parametrize(
    ("url", "environment", "expected"),
    [
        ("https://api.example.com", {"HTTPS_PROXY": "p:1", "HTTP_PROXY": "other"}, "http://p:1"),
        ("https://api.example.com", {"all_proxy": "socks5://p", "NO_PROXY": "ample.com,10.0.0.0/8"}, "socks5://p"),
        ("https://api.example.com", {"https_proxy": "p", "no_proxy": "a, .Example.com"}, None),
        ("https://api.example.com:8443", {"https_proxy": "p", "no_proxy": "example.com:8443"}, None),
        ("https://api.example.com", {"https_proxy": "p", "no_proxy": "*"}, None),
        ("http://10.1.2.3:8000", {"http_proxy": "p", "no_proxy": "x,10.0.0.0/8"}, None),
        ("http://localhost:8080", {"http_proxy": "p"}, None),
        ("http://[::1]:8080", {"http_proxy": "p"}, None),
    ],
)
def test_which_proxy(url, environment, expected):
    assert network_for(url, environment).proxy == expected


def test_nearby_servers_get_more_time():
    hosted = network_for("https://api.example.com", {})
    for url in ("http://127.0.0.1:8080", "http://192.168.1.9", "http://gpu-box:8000"):
        assert network_for(url, {}).first_byte_timeout_ms > hosted.first_byte_timeout_ms


async def test_a_server_that_is_down_is_named(serve, connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        error = await failure(connect(serve(Chat()), base_url=f"http://{address}"))
    assert error.kind == "transient" and address in error.message


async def test_a_redirect_is_not_followed_with_the_key(serve, connect):
    vendor, elsewhere = serve(Chat()), serve(Chat())
    vendor.script.append(as_json({}, 307, Location=f"{elsewhere.url}/chat/completions"))
    assert "base_url" in (await failure(connect(vendor))).message and not elsewhere.requests


async def test_a_kept_connection_that_the_server_closed_is_replaced(serve, connect):
    vendor = serve(Chat())
    stream, model = vendor.stream, connect(vendor, base_url=f"{vendor.url}/")
    vendor.stream = lambda *arguments: Response(stream(*arguments).chunks, then="hang up")
    assert [said(await Talk().step(model)) for _ in range(20)] == ["Done."] * 20
    assert [request.path for request in vendor.requests] == ["/v1/chat/completions"] * 20


async def test_steps_side_by_side_do_not_mix(serve, connect):
    vendor = serve(Chat())
    vendor.socket.listen(32)
    model = connect(vendor)
    assert [said(step) for step in await asyncio.gather(*(Talk().step(model) for _ in range(16)))] == ["Done."] * 16


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nuntil the end", b"until the end"),
        (b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi", b"hi"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 5000000\r\n\r\n" + b"x" * 5_000_000, b"x" * 5_000_000),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", None),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", None),
        (b"SSH-2.0-OpenSSH\r\n", None),
        (b"", None),
    ],
    ids=["unframed", "early hints", "large", "short", "no last chunk", "not HTTP", "nothing"],
)
async def test_the_framing_of_replies(reply, body):
    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    async with (
        await asyncio.start_server(answer, "127.0.0.1") as server,
        httpx.AsyncClient(transport=DirectTransport(), trust_env=False) as client,
    ):
        request = client.get(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
        if body is None:
            with pytest.raises(httpx.TransportError):
                await request
        else:
            assert (await request).content == body
