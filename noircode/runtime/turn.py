"""One claimed job: what a handler receives as `noir`."""

import asyncio
import inspect
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from noircode.protocol.events import new_event
from noircode.protocol.ids import now_ms
from noircode.protocol.messages import Json, Message
from noircode.protocol.sessions import InboxItem, Session
from noircode.protocol.summary import blank_session
from noircode.protocol.transcript import Transcript
from noircode.runtime.errors import Interrupted, LeaseLost, TurnFailed
from noircode.runtime.journal import Journal
from noircode.runtime.limits import Limits
from noircode.runtime.log import EventLog
from noircode.runtime.requests import Requests
from noircode.runtime.tool import Retry
from noircode.store.contract import Changes, Job, NewJob, RuntimeStore, ToolStep

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    """What all the turns of one agent share."""

    store: RuntimeStore
    log: EventLog = field(default_factory=EventLog)
    limits: Limits = field(default_factory=Limits)
    connectors: Mapping[str, Any] = field(default_factory=dict)


class Turn:
    """A handler runs from its start whenever its job is claimed: after a wait, a retry or a crash."""

    def __init__(self, services: Services, job: Job, session: Session) -> None:
        self.job, self.store = job, services.store
        self.limits, self.connectors = services.limits, services.connectors
        self.item = cast(InboxItem, job.payload)
        self.progress = dict(job.progress)  # notes that are stored with every commit
        self.steps: dict[str, ToolStep] = {}
        self.transcript = Transcript(session)
        self.journal = Journal(self.store, services.log, job, self.transcript, self._progress)
        self.requests = Requests(job, self.journal, ())
        self.emit, self.commit = self.journal.emit, self.journal.commit
        self._claimed = time.monotonic()
        self._replies = 0

    @classmethod
    async def open(cls, services: Services, job: Job) -> "Turn":
        stored = cast(Session | None, await services.store.load_conversation(job.conversation))
        turn = cls(services, job, stored or blank_session(job.conversation, now_ms()))
        if job.epoch > 1:
            turn.steps = {step.key: step for step in await services.store.load_tool_steps(job.id)}
            turn.requests = Requests(job, turn.journal, await services.store.load_approvals(job.id))
            turn.transcript.prepend(await services.store.load_messages(job.conversation, 20))
        return turn

    @property
    def execution_id(self) -> str:
        """The same however often the turn is replayed."""
        return self.job.execution_id

    @property
    def conversation(self) -> str:
        return self.job.conversation

    @property
    def text(self) -> str:
        """What was said to start this turn."""
        return str(self.item["payload"].get("text", ""))

    @property
    def session(self) -> Session:
        """As of the last commit, with this turn's own changes since."""
        return self.transcript.session

    @property
    def messages(self) -> list[Message]:
        return self.transcript.messages

    @property
    def worked_ms(self) -> int:
        return int(self.job.progress.get("worked_ms", 0) + (time.monotonic() - self._claimed) * 1000)

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Hold the work inside to what is left of `limits.run_timeout_ms`."""
        try:
            async with asyncio.timeout(None) as self._timer:
                self.set_limits(self.limits)
                yield
        except TimeoutError:
            if not self._timer.expired():
                raise
            message = f"The turn reached its time limit of {self.limits.run_timeout_ms / 1000:g} s (run_timeout_ms)."
            raise TurnFailed(message, "limit.time") from None

    def set_limits(self, limits: Limits) -> None:
        """Give this turn limits of its own."""
        self.limits = limits
        left = (limits.run_timeout_ms - self.worked_ms) / 1000
        self._timer.reschedule(asyncio.get_running_loop().time() + left)

    def _progress(self) -> Json:
        return {**self.progress, "worked_ms": self.worked_ms}

    def record_step(self, step: ToolStep) -> None:
        """Store a checkpoint with the next commit."""
        self.steps[step.key] = step
        self.journal.changes.steps.append(step)

    async def run(self, name: str, function: Callable[[], Awaitable[T] | T], retry: Retry = "idempotent") -> T:
        """Call `function` and store its JSON result; a replay gets that result and calls nothing.

        A crash can fall between the effect and the checkpoint. The call is then made again, so give
        the outside service a key made from `execution_id` and `name`, or else say `retry="never"`.
        """
        key = f"{self.execution_id}:run:{name}"
        step = self.steps.get(key)
        if step and not step.done and retry == "never":
            raise TurnFailed(f"The step {name!r} began and did not finish, so it is not repeated.", "unknown")
        if not (step and step.done):
            if retry == "never":
                self.record_step(ToolStep(key, done=False))
                await self.commit()
            result = function()
            output = await result if inspect.isawaitable(result) else result
            step = await self.store.save_tool_step(self.job, ToolStep(key, True, _as_json(name, output)))
            if step is None:
                raise LeaseLost
            self.steps[key] = step
        return cast(T, step.output)

    def reply(self, text: str, key: str | None = None, **extra: Any) -> None:
        """Queue text for the channel that the turn came from. A replay queues nothing twice."""
        if origin := self.item.get("origin"):
            if key is None:
                self._replies += 1
            id = f"{self.execution_id}:{key or self._replies}"
            payload = {"text": text, "origin": origin, **extra}
            output = NewJob(id, self.conversation, payload, self.execution_id, self.job.queue)
            self.journal.changes.outbound.append(output)

    async def take_steering(self, heed: Callable[[InboxItem], None]) -> None:
        """Bring in the prompts that were sent to steer this turn, showing each to `heed` first."""
        for job in await self.store.unfinished_inbound(self.conversation):
            if job.id == self.job.id:
                if job.interrupted:
                    raise Interrupted(job.interrupted)
            elif job.payload["type"] == "user" and job.payload["delivery"] == "steer":
                heed(cast(InboxItem, job.payload))
                await self._absorb(job)

    async def _absorb(self, job: Job) -> None:
        async def withdraw(changes: Changes) -> bool:
            return await self.store.withdraw_inbound(job.id, changes, self.job)

        item = self.transcript.inbox[job.payload["id"]] = cast(InboxItem, job.payload)
        event = new_event("session.inbox.delivered", self.conversation, inboxID=item["id"])
        if await self.journal.commit_if(event, withdraw):
            self.progress["prompt"] = item["id"]

    @property
    def prompt_id(self) -> str:
        """The latest user message of this turn."""
        steered = (m["id"] for m in reversed(self.messages) if m["type"] == "user")
        return next(steered, None) or str(self.progress.get("prompt", self.item["id"]))


def _as_json(name: str, output: object) -> Any:
    """The first run sees just what a replay will."""
    try:
        return json.loads(json.dumps(output, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TurnFailed(f"The step {name!r} must return JSON: {error}.", "step.output") from None
