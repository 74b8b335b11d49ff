"""A running turn's unsaved work, and its way to the store."""

import asyncio
import copy
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from noircode.protocol.events import PASSING, Event, EventType, delta_field, new_event
from noircode.protocol.messages import Json, Message
from noircode.protocol.sessions import Session
from noircode.protocol.summary import update_session
from noircode.protocol.transcript import Transcript
from noircode.runtime.errors import LeaseLost
from noircode.runtime.log import EventLog, Operation, shielded, summarize
from noircode.store.contract import Changes, Job, NewJob, RuntimeStore, StoreError
from noircode.store.driver import encode

FLUSH_SECONDS = 0.02


class Journal:
    """Events change the transcript at once, and reach clients in order once they are stored.

    They go out with the next `commit`, or by themselves shortly. Deltas that wait together merge.
    """

    def __init__(
        self,
        store: RuntimeStore,
        log: EventLog,
        job: Job,
        transcript: Transcript,
        progress: Callable[[], Json],
    ) -> None:
        self._store, self._job, self._progress = store, job, progress
        self.log = log  # for news that outlasts the turn
        self.transcript = transcript
        self.changes = Changes(job.conversation)
        self._events: list[Event] = []
        self._touched: dict[str, Message] = {}
        self._delta: tuple[EventType, Json, list[str]] | None = None
        self._lock = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._background: asyncio.Task[None] | None = None
        self._fault: BaseException | None = None

    def emit(self, type: EventType, /, **data: Any) -> None:
        self.seal()
        event = new_event(type, self._job.conversation, **data)
        if (message := self.transcript.apply(event)) and type not in PASSING:
            self._touched[message["id"]] = message
        self._events.append(event)
        self._flush_soon()

    def stream(self, type: EventType, target: Json, text: str) -> None:
        """Add to the delta for `target`, the fields that say which text is growing."""
        if self._delta and self._delta[1] is target:
            self._delta[2].append(text)
        else:
            self.seal()
            self._delta = (type, target, [text])
            self._flush_soon()

    def queue(self, output: NewJob) -> None:
        """Add to the outbox."""
        self.changes.outbound.append(output)
        self._flush_soon(urgent=True)

    async def commit(self, operation: Operation | None = None) -> None:
        """Store all that is waiting, with `operation` in place of a plain fenced commit."""
        await shielded(self._flush(operation))

    def commit_meanwhile(self) -> None:
        """Begin a commit that nobody waits for. Later ones still come after it."""

        async def flush() -> None:
            with suppress(LeaseLost, StoreError):  # The next commit raises it again.
                await self._flush(None)

        self._background = asyncio.create_task(flush())

    async def commit_if(self, event: Event, operation: Operation) -> bool:
        """Store an event that counts only if `operation` succeeds."""
        return await shielded(self._commit_if(event, operation))

    async def catch_up(self) -> None:
        """Learn what others have changed in the session, as a commit does, without writing."""
        known = self.transcript.session
        async with self._lock:
            if self.transcript.session is not known:  # The commit that was under way has just told us.
                return
            if self.log.live and (stored := await self._store.load_conversation(self._job.conversation)):
                self._refresh(cast(Session, stored))

    def close(self) -> None:
        self._fault = self._fault or LeaseLost()
        if self._timer:
            self._timer.cancel()

    def seal(self) -> None:
        """Bring the transcript up to date with the text that is streaming."""
        if self._delta:
            (type, target, pieces), self._delta = self._delta, None
            self.emit(type, **target, **{delta_field(type): "".join(pieces)})

    def _flush_soon(self, urgent: bool = False) -> None:
        if (urgent or self.log.live) and self._timer is None and self._fault is None:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.commit_meanwhile)

    async def _flush(self, operation: Operation | None) -> None:
        async with self._lock:
            # After a failed write memory is ahead of the store, and only a fresh claim mends that.
            if self._fault:
                raise self._fault
            events, changes = self._take()
            stored = [event for event in events if event["type"] not in PASSING]
            if not (operation or stored or changes != Changes(changes.conversation)):
                self.log.announce(events)
                return
            changes.progress = self._progress()
            revised: list[Session] = []
            if self.log.live:
                summarize(changes, stored, revised.append)
            try:
                if not await self.log.write(changes, events, operation or self._fenced):
                    raise LeaseLost
            except BaseException as fault:
                self._fault = fault
                if isinstance(fault, StoreError):
                    self._report(fault)
                raise
            if revised:
                self._refresh(json.loads(encode(revised[-1])))  # It shares parts with events that are out.

    def _report(self, fault: StoreError) -> None:
        """It cannot be stored, yet whoever is watching must know why the turn has stopped."""
        notice = {"paused": f"{fault} The turn goes on once it can be saved."}
        self.log.announce([new_event("session.metadata.updated", self._job.conversation, metadata=notice, fault=True)])

    async def _fenced(self, changes: Changes) -> bool:
        return await self._store.commit(changes, self._job)

    def _take(self) -> tuple[list[Event], Changes]:
        self.seal()
        if self._timer:
            self._timer.cancel()
        events, changes = self._events, self.changes
        changes.messages = {id: encode(message) for id, message in self._touched.items()}
        self._events, self._touched, self._timer = [], {}, None
        self.changes = Changes(changes.conversation)
        return events, changes

    def _refresh(self, stored: Session) -> None:
        """Learn what others changed meanwhile, such as the model or the title."""
        self.transcript.session = stored
        for event in self._events:
            update_session(self.transcript.session, event)

    async def _commit_if(self, event: Event, operation: Operation) -> bool:
        await self._flush(None)
        trial = Transcript(copy.deepcopy(self.transcript.session))
        trial.inbox = dict(self.transcript.inbox)
        trial.apply(event)
        messages = {message["id"]: encode(message) for message in trial.messages}
        changes = Changes(self._job.conversation, messages, progress=self._progress())
        if not await self.log.write(changes, [event], operation):
            return False
        self.transcript.apply(event)
        return True
