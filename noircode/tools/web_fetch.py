"""Fetch a URL, judging each host on the way and connecting only to the addresses that were judged."""

import asyncio
import ipaddress
import re
import socket
import ssl
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import httpx

from noircode import __version__
from noircode.runtime.errors import ToolError
from noircode.tools.scope import Context
from noircode.tools.web import Route

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

MAX_BYTES = 5_000_000
MAX_REDIRECTS = 10
SECONDS = 30  # for one request
HEADERS = {
    "User-Agent": f"Mozilla/5.0 (compatible; NoirCode/{__version__})",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
}
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:(?!\d+([/?#]|$))")  # and not `host:port`
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Reply:
    url: httpx.URL
    head: httpx.Response
    body: bytes
    cut: bool  # it was longer than `MAX_BYTES`


def parse_url(text: str) -> httpx.URL:
    text = text.strip()
    scheme = "http://" if text.startswith(("localhost", "127.")) else "https://"
    try:
        url = httpx.URL(text if _SCHEME.match(text) else scheme + text)
        if url.scheme not in ("http", "https") or not host_of(url) or (url.port or 0) not in range(65536):
            raise ValueError("only http and https addresses can be fetched")
        if url.userinfo:
            raise ValueError("it must not hold a user name or a password")
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError(f"{text[:200]!r} cannot be fetched: {error}.", "tool.input") from None
    return url


def host_of(url: httpx.URL) -> str:
    """In the one spelling that rules see."""
    host = url.raw_host.decode().lower().rstrip(".")
    return str(_literal(host) or host)


def _literal(host: str) -> Address | None:
    with suppress(OSError, ValueError):  # `0x7f.1` is an address too
        return ipaddress.IPv4Address(socket.inet_aton(host))
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        return address.ipv4_mapped or address
    return None


def private_addresses(host: str, addresses: Sequence[str]) -> dict[str, bool]:
    """Those that are not public, and for each whether only a person or a rule may allow it.

    That is so for all but this machine named outright: clouds serve credentials at such addresses.
    """
    found = {}
    for address in filter(None, map(_literal, addresses)):
        inner = getattr(address, "sixtofour", None) or address
        inner = ipaddress.IPv4Address(address.packed[-4:]) if address in _NAT64 else inner
        if address.is_loopback and (host == "localhost" or host.endswith(".localhost")):
            found[host] = False
        elif not inner.is_global or inner.is_multicast:
            found[str(address)] = str(address) != host or not address.is_loopback
    return found


def permit_name(url: httpx.URL, context: Context) -> None:
    """Before the name is looked up, since a lookup already tells its owner something."""
    host = host_of(url)
    evident = ["127.0.0.1"] if host == "localhost" or host.endswith(".localhost") else [host]
    context.deps.guard.permit_host(context, host, private_addresses(host, evident), {"url": str(url)})


async def resolve(host: str) -> list[str]:
    if _literal(host):
        return [host]
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def fetch(address: str, context: Context, route: Route) -> Reply:
    url = parse_url(address)
    for _ in range(MAX_REDIRECTS + 1):
        permit_name(url, context)
        host, (proxy, tls) = host_of(url), await asyncio.to_thread(route, str(url), context.deps.environment)
        try:
            addresses = await resolve(host)
        except OSError, UnicodeError:
            if not proxy:  # Behind one, only it may know the name.
                raise ToolError(f"The host {host} was not found.") from None
            addresses = []
        context.deps.guard.permit_host(context, host, private_addresses(host, addresses), {"url": str(url)})
        reply = await get(url, {}, proxy, tls, [] if proxy else addresses)
        if not reply.head.has_redirect_location:
            return reply
        try:
            url = parse_url(str(url.join(reply.head.headers["location"])))
        except httpx.InvalidURL as error:
            raise ToolError(f"{url} redirects to an invalid address: {error}.") from None
    raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")


async def get(
    url: httpx.URL, headers: Mapping[str, str], proxy: str | None, tls: ssl.SSLContext, addresses: Sequence[str] = ()
) -> Reply:
    """One request, to the first of `addresses` that answers, or by name if there are none."""
    headers = {**HEADERS, "Host": url.netloc.decode(), **headers}
    places = [url.copy_with(host=address) for address in addresses] or [url]
    named = {"sni_hostname": url.raw_host.decode()} if addresses else {}
    try:
        async with asyncio.timeout(SECONDS), httpx.AsyncHTTPTransport(verify=tls, proxy=proxy) as transport:
            for place in places:
                patience = {"timeout": {"connect": SECONDS if place is places[-1] else 3}}
                request = httpx.Request("GET", place, headers=headers, extensions=named | patience)
                try:
                    response = await transport.handle_async_request(request)
                except httpx.ConnectError, httpx.ConnectTimeout:
                    if place is places[-1]:
                        raise
                else:
                    break
            body = b"" if response.has_redirect_location else await _body(response)
    except TimeoutError:
        raise ToolError(f"{url.host} did not finish answering within {SECONDS} s.") from None
    except (httpx.HTTPError, zlib.error, ValueError) as error:
        raise ToolError(f"The request to {url.host} failed: {str(error) or type(error).__name__}") from None
    return Reply(url, response, body[:MAX_BYTES], len(body) > MAX_BYTES)


async def _body(response: httpx.Response) -> bytes:
    """Unpacked here, since httpx puts no bound on what one chunk may grow to."""
    packed = response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    body, unpacker = bytearray(), zlib.decompressobj(zlib.MAX_WBITS | 32)
    async for chunk in response.aiter_raw():
        body += unpacker.decompress(chunk, MAX_BYTES + 1) if packed else chunk
        if len(body) > MAX_BYTES or unpacker.eof:
            break
    return bytes(body)
