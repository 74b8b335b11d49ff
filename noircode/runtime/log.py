"""Write events with the records that they describe, and publish them after the commit."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any

from noircode.protocol.events import PASSING, Event
from noircode.protocol.messages import Json
from noircode.protocol.sessions import Session
from noircode.protocol.summary import blank_session, update_session
from noircode.store.contract import Changes, LoggedEvent

Operation = Callable[[Changes], Awaitable[bool]]
Publish = Callable[[Sequence[tuple[int | None, Event]]], None]


async def shielded[T](work: Coroutine[Any, Any, T]) -> T:
    """Finish even if the caller is cancelled, who then has no use for an error."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return await asyncio.shield(task)


def summarize(changes: Changes, events: Sequence[Event], seen: Callable[[Session], None] | None = None) -> None:
    """Have the store fold the events into the session's record, under its lock, so no update is lost."""

    def revise(stored: Json) -> Json:
        session: Any = stored or blank_session(changes.conversation, events[0]["created"])
        for event in events:
            update_session(session, event)
        if seen:
            seen(session)
        return dict(session)

    if events:
        changes.revise = revise


class EventLog:
    """Keeps no events. Messages are all that an agent without clients needs."""

    live = False  # whether anyone follows the events as they come

    async def write(self, changes: Changes, events: Sequence[Event], operation: Operation) -> bool:
        """Call it `shielded`: whatever is committed must be published."""
        return await operation(changes)

    def announce(self, events: Sequence[Event]) -> None:
        """Publish events that are not stored."""


class NumberedLog(EventLog):
    """One process's stream of events, numbered in commit order."""

    live = True

    def __init__(self, stream: str, publish: Publish) -> None:
        self.stream = stream
        self.last = 0
        self.lock = asyncio.Lock()  # While it is held, the store agrees with `last`.
        self._publish = publish
        self._issued = 0

    async def write(self, changes: Changes, events: Sequence[Event], operation: Operation) -> bool:
        async with self.lock:
            # A commit that failed may yet have gone through, so its numbers are never used again.
            self._issued = max(self._issued, self.last)
            numbered = [(None if event["type"] in PASSING else self._issue(), event) for event in events]
            changes.events = [LoggedEvent(self.stream, number, event) for number, event in numbered if number]
            if not await operation(changes):
                self._issued -= len(changes.events)
                return False
            self.last = self._issued
            self._publish(numbered)
            return True

    def _issue(self) -> int:
        self._issued += 1
        return self._issued

    def announce(self, events: Sequence[Event]) -> None:
        self._publish([(None, event) for event in events])
