"""An httpx transport for direct HTTP/1.1 connections.

Models send each token as an HTTP chunk, and httpcore pays for each in Python. Here httptools parses
them, and all that one network read brought is handed on as one piece.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

import httptools
import httpx

CONNECT_SECONDS = 30
KEEP_ALIVE_SECONDS = 60
MAX_HEAD_BYTES = 2**20
PAUSE_AT_BYTES = 2**20


class _Reply:
    """What httptools has parsed of one response."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.body: list[bytes] = []
        self.received = 0
        self.complete = self.keep_alive = False
        self.on_body = self.body.append
        self.parser = httptools.HttpResponseParser(self)

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if (status := self.parser.get_status_code()) < 200:
            self.headers.clear()
        else:
            self.status, self.keep_alive = status, self.parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self.complete = bool(self.status)

    @property
    def ends_at_close(self) -> bool:
        framed = any(name in (b"content-length", b"transfer-encoding") for name, _ in self.headers)
        return bool(self.status) and not framed


class _Connection(asyncio.Protocol):
    socket: asyncio.Transport

    def __init__(self) -> None:
        self.reply: _Reply | None = None
        self.expiry: asyncio.TimerHandle | None = None
        self._failure: httpx.TransportError | None = None
        self._changed = asyncio.Event()
        self._unread = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.socket = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if (reply := self.reply) is None:
            self.socket.abort()
            return
        reply.received += len(data)
        self._unread += len(data)
        try:
            reply.parser.feed_data(data)
        except httptools.HttpParserError, httptools.HttpParserUpgrade:
            self._failure = httpx.RemoteProtocolError("the reply is not valid HTTP")
        if not reply.status and reply.received > MAX_HEAD_BYTES:
            self._failure = httpx.RemoteProtocolError("the reply's headers are too large")
        if self._failure:
            self.socket.abort()
        elif self._unread > PAUSE_AT_BYTES:
            self.socket.pause_reading()
        self._changed.set()

    def connection_lost(self, exc: Exception | None) -> None:
        if self.reply and self.reply.ends_at_close and not (exc or self._failure):
            self.reply.complete = True
        self._failure = self._failure or httpx.ReadError("the server closed the connection")
        self._changed.set()

    async def wait_for(self, ready: Callable[[], object]) -> None:
        while not ready():
            if self._failure:
                raise self._failure
            self._unread = 0
            self.socket.resume_reading()
            self._changed.clear()
            await self._changed.wait()

    async def send(self, message: bytes) -> _Reply:
        reply = self.reply = _Reply()
        try:
            self.socket.write(message)
            await self.wait_for(lambda: reply.status)
        except BaseException:
            self.socket.abort()
            raise
        return reply


class _Body(httpx.AsyncByteStream):
    def __init__(self, connection: _Connection, reply: _Reply, idle: list[_Connection]) -> None:
        self._connection, self._reply, self._idle = connection, reply, idle

    async def __aiter__(self) -> AsyncIterator[bytes]:
        reply = self._reply
        while True:
            await self._connection.wait_for(lambda: reply.body or reply.complete)
            if not reply.body:
                return
            data = b"".join(reply.body)
            reply.body.clear()
            yield data

    async def aclose(self) -> None:
        connection, socket = self._connection, self._connection.socket
        connection.reply = None
        if self._reply.complete and self._reply.keep_alive and not socket.get_write_buffer_size():
            socket.resume_reading()
            connection.expiry = asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, socket.abort)
            self._idle.append(connection)
        else:
            socket.abort()


class DirectTransport(httpx.AsyncBaseTransport):
    """Keeps connections alive. Once connected, timeouts are the caller's: cancel the call."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._tls = tls
        self._idle: dict[tuple[str, str, int | None], list[_Connection]] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        message = _head(request) + await request.aread()
        idle = self._idle.setdefault((url.scheme, url.host, url.port), [])
        while True:
            kept = _take(idle)
            connection = kept or await self._connect(url)
            try:
                reply = await connection.send(message)
            except httpx.ReadError:
                # A server may close a kept connection just as we use it.
                if not kept or (kept.reply and kept.reply.received):
                    raise
            else:
                return httpx.Response(reply.status, headers=reply.headers, stream=_Body(connection, reply, idle))

    async def _connect(self, url: httpx.URL) -> _Connection:
        secure = url.scheme == "https"
        loop = asyncio.get_running_loop()
        # uvloop, which a library user's server may run on, does not take this option.
        racing: Any = {"happy_eyeballs_delay": 0.25} if secure and isinstance(loop, asyncio.BaseEventLoop) else {}
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                _, connection = await loop.create_connection(
                    _Connection,
                    url.raw_host.decode(),
                    url.port or (443 if secure else 80),
                    ssl=(self._tls or True) if secure else None,
                    **racing,
                )
        except OSError as error:
            raise httpx.ConnectError(str(error) or "no answer") from error
        return connection

    async def aclose(self) -> None:
        for idle in self._idle.values():
            while connection := _take(idle):
                connection.socket.abort()
        await asyncio.sleep(0)  # sockets close on the loop's next turn


def _take(idle: list[_Connection]) -> _Connection | None:
    while idle:
        connection = idle.pop()
        if connection.expiry:
            connection.expiry.cancel()
        if not connection.socket.is_closing():
            return connection
    return None


def _head(request: httpx.Request) -> bytes:
    lines = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
    lines += [b"%b: %b" % header for header in request.headers.raw]
    if any(b"\r" in line or b"\n" in line for line in lines):
        raise httpx.LocalProtocolError("a header holds a line break")
    return b"\r\n".join([*lines, b"", b""])
