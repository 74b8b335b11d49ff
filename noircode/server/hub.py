"""Fan events out to subscribers, and catch up those who come late."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from noircode.protocol.events import PASSING, TURN_ENDINGS, Event, delta_field, new_event
from noircode.runtime.log import NumberedLog
from noircode.store.catalog import Catalog
from noircode.store.driver import encode

MAX_BACKLOG_BYTES = 8 * 2**20
_ENDS_STREAMING = TURN_ENDINGS | {
    "session.step.streamed",
    "session.step.failed",
    "session.step.ended",
    "session.retry.scheduled",
    "session.compaction.ended",
    "session.compaction.failed",
    "session.deleted",
}


def frame(number: int | None, data: str) -> bytes:
    return (f"id: {number}\ndata: {data}\n\n" if number else f"data: {data}\n\n").encode()


class Subscriber:
    def __init__(self, sessions: set[str] | None) -> None:
        self.sessions = sessions  # None for all
        self.dropped = False
        self._backlog = bytearray()
        self._ready = asyncio.Event()

    def wants(self, session_id: str, parent: str | None = None) -> bool:
        if self.sessions is not None and parent in self.sessions:
            self.sessions.add(session_id)
        return self.sessions is None or session_id in self.sessions

    def push(self, data: bytes) -> None:
        """One who falls too far behind is dropped, and resumes from the store."""
        if len(self._backlog) > MAX_BACKLOG_BYTES:
            self.drop()
        elif not self.dropped:
            self._backlog += data
            self._ready.set()

    def drop(self) -> None:
        self.dropped, self._backlog = True, bytearray()
        self._ready.set()

    async def take(self) -> bytes:
        """All that is waiting, or nothing once dropped."""
        if not self.dropped:
            await self._ready.wait()
            self._ready.clear()
        data, self._backlog = bytes(self._backlog), bytearray()
        return data


class Hub:
    def __init__(self, stream: str, catalog: Catalog) -> None:
        self.log = NumberedLog(stream, self.publish)
        self.observers: list[Callable[[Event], None]] = []  # inside the server; they must not raise or block
        self.subscribers: set[Subscriber] = set()
        self._catalog = catalog
        self._streaming: dict[str, dict[tuple[object, ...], tuple[Event, list[str]]]] = {}

    async def open(self) -> None:
        self.log.last = await self._catalog.last_event(self.log.stream)

    def close(self) -> None:
        for subscriber in self.subscribers:
            subscriber.drop()

    def publish(self, events: Sequence[tuple[int | None, Event]]) -> None:
        for number, event in events:
            self._note_streaming(event)
            data = event["data"]
            parent = data.get("parentID") if event["type"] == "session.created" else None
            if audience := [s for s in self.subscribers if s.wants(data["sessionID"], parent)]:
                encoded = frame(number, encode(event))
                for subscriber in audience:
                    subscriber.push(encoded)
            for observe in self.observers:
                observe(event)

    async def follow(self, session_id: str | None, after: int | None) -> AsyncIterator[bytes]:
        """`server.connected`, the stored events after `after`, the text so far, and then all that comes."""
        async with self.log.lock:
            subscriber = Subscriber(set(await self._catalog.family(session_id)) if session_id else None)
            through, so_far = self.log.last, self._so_far(subscriber)
            self.subscribers.add(subscriber)
        try:
            connected = new_event("server.connected", "")
            connected["data"] = {"eventID": str(through)}
            yield frame(None, encode(connected))
            while after is not None and (page := await self._catalog.events(self.log.stream, after, through)):
                after = page[-1][0]
                yield b"".join(frame(number, data) for number, session, data in page if subscriber.wants(session))
            if so_far:
                yield so_far
            while data := await subscriber.take():
                yield data
        finally:
            self.subscribers.discard(subscriber)

    def _note_streaming(self, event: Event) -> None:
        type, data = event["type"], event["data"]
        if type in PASSING and type != "shell.exited":
            open_texts = self._streaming.setdefault(data["sessionID"], {})
            key = (type, data.get("ordinal"), data.get("id"))
            pieces = open_texts[key][1] if key in open_texts and not data.get("reset") else []
            if type != "session.tool.progress":
                pieces.append(data[delta_field(type)])
            open_texts[key] = (event, pieces)
        elif type in _ENDS_STREAMING:
            self._streaming.pop(data["sessionID"], None)
        elif type in ("session.tool.success", "session.tool.failed"):
            self._streaming.get(data["sessionID"], {}).pop(("session.tool.progress", None, data["id"]), None)

    def _so_far(self, subscriber: Subscriber) -> bytes:
        frames = []
        for session_id, open_texts in self._streaming.items():
            for event, pieces in open_texts.values() if subscriber.wants(session_id) else ():
                whole = {delta_field(event["type"]): "".join(pieces), "reset": True} if pieces else {}
                frames.append(frame(None, encode({**event, "data": event["data"] | whole})))
        return b"".join(frames)
