"""One session as an interactive client sees it: kept current, and created only when there is work for it."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noircode.client.api import Client, session_path
from noircode.client.errors import ApiError, ClientError
from noircode.client.feed import Feed
from noircode.client.opening import PAGE, load_state
from noircode.client.sessions import Choice, create_session
from noircode.client.threads import in_thread
from noircode.protocol.events import PASSING, Event
from noircode.protocol.summary import blank_session
from noircode.protocol.transcript import Transcript

if TYPE_CHECKING:
    from noircode.protocol.messages import Message
    from noircode.protocol.sessions import Session, SessionState

GATHER_SECONDS = 0.05
RECONNECT_SECONDS = 2

Applied = list[tuple[Event, "Message | None"]]


class Conversation:
    """Lives on one event loop. `on_change` gets each event with the message that it changed."""

    def __init__(self, client: Client, choice: Choice, on_change: Callable[[Applied], None]) -> None:
        self.client, self.choice, self._on_change = client, choice, on_change
        self._feed: Feed | None = None
        self._order, self._paging = asyncio.Lock(), asyncio.Lock()
        self._arrived: deque[tuple[Feed, list[Event] | str]] = deque()
        self._gathering = False
        self.gather_seconds = GATHER_SECONDS  # how long deltas wait for company
        self.show(None)

    @property
    def session(self) -> Session:
        """Blank, with an empty id, until there is one."""
        return self.transcript.session

    @property
    def id(self) -> str:
        return self.session["id"]

    @property
    def running(self) -> bool:
        return self.session["status"] == "running"

    @property
    def stalled(self) -> str:
        """Why nothing is happening, if the server is out of reach or the turn is paused."""
        return self.trouble or self.session["metadata"].get("paused") or ""

    @property
    def directory(self) -> Path:
        return self.client.directory or Path.cwd()

    def visible_count(self) -> int:
        """How many of the loaded messages come before a staged undo."""
        messages = self.transcript.messages
        if not (first_hidden := self.session.get("revert", {}).get("messageID")):
            return len(messages)
        return next((n for n in reversed(range(len(messages))) if messages[n]["id"] == first_hidden), 0)

    def visible(self) -> list[Message]:
        return self.transcript.messages[: self.visible_count()]

    def show(self, state: SessionState | None) -> None:
        """Follow on from a session's state, or start afresh."""
        self.close()
        self.transcript = Transcript.from_state(state) if state else Transcript(blank_session("", 0))
        self.earlier = bool(state and state["earlier"])
        self.prepended = 0  # so that a message's index less this never changes
        self.trouble = ""  # why the server cannot be heard
        if state:
            self.client.directory = Path(self.session["location"]["directory"])
            self._feed = feed = Feed(self.client, self.id, state["eventID"], on_drop=lambda: tell("Reconnecting"))
            tell = self._messenger(feed)
            threading.Thread(target=self._listen, args=(feed, tell), daemon=True).start()

    def close(self) -> None:
        if feed := self._feed:
            self._feed = None
            feed.close()

    async def call(self, method: str, *route: str, body: object = None, query: Mapping[str, Any] | None = None) -> Any:
        """Call a route of this session."""
        if not self.id:
            raise ClientError("There is no session yet. Send a prompt first.")
        return await in_thread(self.client.call, method, session_path(self.id, *route), body, query)

    async def submit(self, route: str, **fields: Any) -> None:
        """Send a `prompt`, `command`, `shell` or `compact`, in the order asked."""
        async with self._order:
            await self._create()
            if route in ("prompt", "command") and self.choice.auto:
                fields["options"] = {"auto": True}
            await in_thread(self.client.submit, self.id, route, **fields)

    async def begin(self) -> None:
        """Create the session now, for a setting that must hold from its first prompt."""
        async with self._order:
            await self._create()

    async def _create(self) -> None:
        if not self.id:
            session = await in_thread(create_session, self.client, self.choice)
            self.show(await in_thread(load_state, self.client, session["id"]))

    async def load_earlier(self, limit: int = PAGE) -> None:
        async with self._paging:
            transcript = self.transcript
            if not self.earlier:
                return
            cursor = transcript.messages[0]["id"] if transcript.messages else None
            page = await self.call("GET", "message", query={"order": "desc", "cursor": cursor, "limit": limit})
            if transcript is self.transcript:
                transcript.prepend(page[::-1])
                self.prepended += len(page)
                self.earlier = len(page) == limit

    async def load_all(self) -> None:
        while self.earlier:
            await self.load_earlier(1000)

    def _messenger(self, feed: Feed) -> Callable[[list[Event] | str], None]:
        """Hand events, or word of trouble, from the feed's thread to the loop."""
        loop = asyncio.get_running_loop()

        def tell(news: list[Event] | str) -> None:
            self._arrived.append((feed, news))
            with suppress(RuntimeError):  # The loop has closed.
                if isinstance(news, str) or any(event["type"] not in PASSING for event in news):
                    loop.call_soon_threadsafe(self._take_in)
                elif not self._gathering:
                    self._gathering = True
                    loop.call_soon_threadsafe(loop.call_later, self.gather_seconds, self._take_in)

        return tell

    def _listen(self, feed: Feed, tell: Callable[[list[Event] | str], None]) -> None:
        while feed is self._feed:
            try:
                for batch in feed:
                    tell(batch)
            except ClientError as error:
                tell(str(error))
                if isinstance(error, ApiError) and error.usage:
                    return
                time.sleep(RECONNECT_SECONDS)

    def _take_in(self) -> None:
        self._gathering = False
        applied: Applied = []
        while self._arrived:
            feed, news = self._arrived.popleft()
            if feed is not self._feed:
                continue
            if isinstance(news, str):
                self.trouble = news
            else:
                self.trouble = ""
                applied += [(event, self.transcript.apply(event)) for event in news]
        self._on_change(applied)
