"""Call one provider's HTTP API. Every failure leaves here as a `ModelError`."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import httpx

from noircode import __version__
from noircode.protocol.messages import Json
from noircode.protocol.sse import EventTooLarge, Frame, SseDecoder
from noircode.providers.errors import classify
from noircode.providers.network import SHORTEST_KEY, Network, secret_headers
from noircode.providers.stall import StallTimer
from noircode.providers.transport import CONNECT_SECONDS, DirectTransport
from noircode.providers.wire import decode, encode
from noircode.runtime.model import ModelError

MAX_ERROR_BYTES = 2**16
MAX_JSON_BYTES = 2**25
ERROR_BODY_SECONDS = 10


@cache
def tls_context(authorities: tuple[str, ...]) -> ssl.SSLContext:
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    for name in authorities:
        path = Path(name).expanduser()
        try:
            context.load_verify_locations(*((None, path) if path.is_dir() else (path, None)))
        except OSError as error:
            raise ModelError("invalid", f"Cannot read PEM certificates from {path}: {error}.") from None
    return context


class Service:
    def __init__(self, name: str, base_url: str, headers: Mapping[str, str], network: Network) -> None:
        self.name = name
        self._base = httpx.URL(base_url)
        self._network = network
        self._headers = {"user-agent": f"noircode/{__version__}", "content-type": "application/json"}
        self._headers |= {name.lower(): value.strip() for name, value in headers.items()}
        self._transport: httpx.AsyncBaseTransport | None = None

    async def json(self, path: str, body: Json | None = None, *, seconds: float) -> Any:
        """GET, or POST if there is a body."""
        try:
            async with asyncio.timeout(seconds), self._request(path, body, {}, seconds) as response:
                return decode(await _read(response, MAX_JSON_BYTES))
        except TimeoutError:
            raise ModelError("transient", f"{self.name} did not answer within {seconds:g} s.") from None
        except ValueError, RecursionError:
            raise ModelError("invalid", f"{self.name} did not answer in JSON. Check its `base_url`.") from None

    async def events(
        self, path: str, body: Json, headers: Mapping[str, str], timer: StallTimer
    ) -> AsyncGenerator[list[Frame]]:
        """The server-sent events of each network read."""
        decoder, opening, any_event = SseDecoder(), b"", False
        try:
            async with (
                self._request(path, body, headers, timer.seconds_left()) as response,
                aclosing(_chunks(response)) as chunks,
            ):
                while chunk := await timer.next(chunks):
                    if frames := decoder.feed(chunk):
                        any_event = True
                        timer.saw_event()
                        yield frames
                    elif not any_event:
                        opening = (opening + chunk)[:MAX_ERROR_BYTES].lstrip()
        except TimeoutError:
            raise self._stalled(timer) from None
        except EventTooLarge as error:
            raise ModelError("invalid", f"{self.name} sent too much at once: {error}.") from None
        if frames := decoder.feed(b"\n\n"):  # some servers leave out the last blank line
            yield frames
        elif not any_event and opening.startswith((b"{", b"[", b"<")):
            if b'"error"' in opening:
                raise self.failure(opening)
            raise ModelError("invalid", f"{self.name} did not stream its reply. Check its `base_url` and `api`.")

    def failure(self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> ModelError:
        """Servers quote the key that they refuse, so it is taken out first."""
        data = body if isinstance(body, bytes) else encode(body)
        for secret in secret_headers(self._headers).values():
            if len(secret) >= SHORTEST_KEY:
                for spelling in (secret, secret.replace("/", "\\/")):
                    data = data.replace(spelling.encode(), b"[key]")
        return classify(data, status, headers or {}, self.name)

    async def close(self) -> None:
        if transport := self._transport:
            self._transport = None
            await transport.aclose()

    @asynccontextmanager
    async def _request(
        self, path: str, body: Json | None, headers: Mapping[str, str], seconds: float
    ) -> AsyncIterator[httpx.Response]:
        if not all(value.isascii() and value.isprintable() for value in self._headers.values()):
            raise ModelError("auth", f"The key for {self.name} has a character that no key has. Copy it again.")
        request = httpx.Request(
            "GET" if body is None else "POST",
            _url(self._base, path),
            headers={**headers, **self._headers},
            content=None if body is None else encode(body),
            extensions={"timeout": {"connect": CONNECT_SECONDS}},
        )
        try:
            async with asyncio.timeout(seconds):
                response = await (await self._connect()).handle_async_request(request)
            async with aclosing(response):
                if not response.is_success:
                    data = b""
                    with suppress(httpx.HTTPError, TimeoutError):  # the status alone says enough
                        async with asyncio.timeout(ERROR_BODY_SECONDS):
                            data = await _read(response, MAX_ERROR_BYTES)
                    raise self.failure(data, response.status_code, response.headers)
                yield response
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise self._unreachable(error) from None

    async def _connect(self) -> httpx.AsyncBaseTransport:
        if self._transport is None:
            proxy = self._network.proxy
            plain = self._base.scheme == "http" and not proxy
            tls = None if plain else await asyncio.to_thread(tls_context, self._network.authorities)
            self._transport = self._transport or (_through(proxy, tls) if proxy and tls else DirectTransport(tls))
        return self._transport

    def _stalled(self, timer: StallTimer) -> ModelError:
        what, key = ("went silent", "idle") if timer.begun else ("did not begin its reply", "first_byte")
        advice = f"If the model is only slow, raise `providers.{self.name}.{key}_timeout_ms`."
        return ModelError("transient", f"{self.name} {what}. {advice}")

    def _unreachable(self, error: Exception) -> ModelError:
        where = f"{self.name} at {self._base.netloc.decode()}{' through the proxy' * bool(self._network.proxy)}"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            advice = f"For a private authority, set SSL_CERT_FILE or `providers.{self.name}.ca_file`."
            return ModelError("invalid", f"The certificate of {where} is not trusted: {error}. {advice}")
        if isinstance(error, httpx.ProxyError) and str(error).startswith("4"):
            return ModelError("invalid", f"Cannot reach {where}: {error}. Check the proxy's URL and password.")
        if isinstance(error, httpx.ConnectError | httpx.ProxyError):
            advice = "Check the network, and that the server is running."
            return ModelError("transient", f"Cannot reach {where}: {error}. {advice}")
        return ModelError("transient", f"The connection to {where} broke: {str(error) or 'no reason given'}.")


def _through(proxy: str, tls: ssl.SSLContext) -> httpx.AsyncBaseTransport:
    try:
        return httpx.AsyncHTTPTransport(
            verify=tls, proxy=httpx.Proxy(proxy, ssl_context=tls if proxy.startswith("https:") else None)
        )
    except ValueError, httpx.InvalidURL:
        raise ModelError("invalid", "The proxy must be an http://, https:// or socks5:// URL.") from None
    except ImportError:
        raise ModelError("invalid", "A SOCKS proxy needs the `socksio` package beside NoirCode.") from None


def _chunks(response: httpx.Response) -> AsyncGenerator[bytes]:
    chunks = response.aiter_bytes()
    assert isinstance(chunks, AsyncGenerator)
    return chunks


async def _read(response: httpx.Response, limit: int) -> bytes:
    data = bytearray()
    async with aclosing(_chunks(response)) as chunks:
        async for chunk in chunks:
            data += chunk
            if len(data) > limit:
                break
    return bytes(data)


@lru_cache(maxsize=64)
def _url(root: httpx.URL, path: str) -> httpx.URL:
    """`path` is under the base URL, or beside its last segment when it starts with `../`."""
    base, _, base_query = root.raw_path.decode().partition("?")
    path, _, query = path.partition("?")
    query = "&".join(filter(None, (base_query, query)))
    target = f"{base.rstrip('/')}/{path}{'?' if query else ''}{query}"
    return root.copy_with(raw_path=target.encode())
