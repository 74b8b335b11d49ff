"""Follow the event stream across dropped connections and dead servers."""

import json
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from noircode.client.api import Client, checked, with_query
from noircode.client.errors import Unreachable
from noircode.client.http import send
from noircode.protocol.sse import SseDecoder

if TYPE_CHECKING:
    from noircode.protocol.events import Event

MAX_FAILURES = 20


class Feed:
    """Iterate for batches of events. Each stored event comes once; each connection begins with `server.connected`.

    `after` is the `eventID` of a session's state. `owner` names a prompt to interrupt if this process dies.
    """

    def __init__(
        self,
        client: Client,
        session_id: str | None = None,
        after: str | None = None,
        owner: str | None = None,
        on_drop: Callable[[], None] = lambda: None,
    ) -> None:
        self._client, self._session_id, self._after, self._on_drop = client, session_id, after, on_drop
        self._owner = owner
        self._target = with_query("/api/event", {"sessionID": session_id, "owner": owner})
        self._socket: socket.socket | None = None
        self._closed = False

    def __iter__(self) -> Iterator[list[Event]]:
        failures = 0
        while not self._closed:
            with suppress(OSError):
                for batch in self._connection():
                    failures = 0
                    yield batch
            if not self._closed:
                failures += 1
                if failures > MAX_FAILURES:
                    raise Unreachable("Lost the server. See `noircode service logs`.")
                self._on_drop()
                time.sleep(0.05 * failures)

    def close(self) -> None:
        """End the iteration, from any thread."""
        self._closed = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _connection(self) -> Iterator[list[Event]]:
        if self._session_id and self._after:
            self._client.share_environment(self._session_id, self._owner)
        headers = {"Last-Event-ID": self._after} if self._after else {}
        with send(self._client.service(), "GET", self._target, None, headers) as response:
            self._socket, decoder = response.connection, SseDecoder()
            for chunk in checked(response).chunks():
                if self._closed:
                    return
                frames = decoder.feed(chunk)
                events: list[Event] = [json.loads(frame.data) for frame in frames]
                for frame, event in zip(frames, events, strict=True):
                    if frame.id:
                        self._after = frame.id.decode()
                    elif event["type"] == "server.connected":
                        self._after = self._after or event["data"]["eventID"]
                if events:
                    yield events
