"""One HTTP exchange with the local server.

`http.client` would do, but it imports TLS and e-mail parsing, which was an eighth of a short `run`.
"""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from httptools import HttpParserError, HttpResponseParser

from noircode.config.service import Service

TIMEOUT_SECONDS = 300


class Response:
    """A connection that breaks or talks nonsense raises `OSError`."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection, self.status = connection, 0
        self._parser = HttpResponseParser(self)
        self._body: list[bytes] = []
        self._complete = False
        while not self.status:
            self._receive()

    def chunks(self) -> Iterator[bytes]:
        """The body, as it arrives."""
        while self._body or not self._complete:
            if self._body:
                chunk, self._body = b"".join(self._body), []
                yield chunk
            else:
                self._receive()

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def _receive(self) -> None:
        if not (data := self.connection.recv(2**18)):
            raise ConnectionResetError("the server hung up")
        try:
            self._parser.feed_data(data)
        except HttpParserError as error:
            raise ConnectionError(f"the reply is not HTTP: {error}") from None

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self._complete = True


@contextmanager
def send(
    service: Service, method: str, target: str, data: bytes | None = None, headers: Mapping[str, str] | None = None
) -> Iterator[Response]:
    address = service.url.removeprefix("http://")
    host, _, port = address.partition(":")
    ours = {"Host": address, "Authorization": f"Bearer {service.password}", "Content-Type": "application/json"}
    fields = {**ours, "Content-Length": str(len(data or b"")), **(headers or {})}
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in fields.items())]
    if " " in target or not all(line.isascii() and line.isprintable() for line in lines):
        raise ValueError("a path or a header holds a character that HTTP does not allow")
    with socket.socket() as connection:
        connection.settimeout(TIMEOUT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect((host.encode(), int(port)))  # As bytes, the address needs no IDNA codec.
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + (data or b""))
        yield Response(connection)
