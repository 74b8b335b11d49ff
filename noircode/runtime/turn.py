"""One claimed job: what a handler receives as `noir`."""

import asyncio
import hashlib
import inspect
import json
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, cast, overload

from noircode.protocol.events import new_event
from noircode.protocol.ids import now_ms
from noircode.protocol.messages import Json, Message
from noircode.protocol.sessions import InboxItem, Session
from noircode.protocol.summary import blank_session
from noircode.protocol.transcript import Transcript
from noircode.runtime.errors import Interrupted, LeaseLost, ToolError, TurnFailed
from noircode.runtime.journal import Journal
from noircode.runtime.limits import Limits
from noircode.runtime.log import EventLog
from noircode.runtime.requests import Requests
from noircode.runtime.tool import APPROVAL_TIMEOUT_MS, Retry, Tool, ToolContext, check_retry
from noircode.runtime.wording import split_text
from noircode.store.contract import Changes, Job, NewJob, RuntimeStore, StoreError, ToolStep

STORE_PAUSE_SECONDS, SAVE_RETRIES = 0.5, 120
_scope: ContextVar[str] = ContextVar("scope", default="")


async def resolved[T](result: Awaitable[T] | T) -> T:
    return await result if inspect.isawaitable(result) else result


def outputs(id: str, conversation: str, run: str, queue: str, origin: Json, text: str, **extra: Any) -> list[NewJob]:
    """A job for each part of the text, so that a part which arrived is not sent again."""
    parts = filter(str.strip, split_text(text.encode(errors="replace").decode(), origin["limit"]))
    payloads = ({"text": part, "origin": origin, "kind": "reply", **extra} for part in parts)
    return [NewJob(f"{id}:{number}", conversation, payload, run, queue) for number, payload in enumerate(payloads)]


@dataclass(frozen=True)
class Services:
    """What all the turns of one agent share."""

    store: RuntimeStore
    log: EventLog = field(default_factory=EventLog)
    limits: Limits = field(default_factory=Limits)
    connectors: Mapping[str, Any] = field(default_factory=dict)
    tools: Mapping[str, Tool] = field(default_factory=dict)


class Turn:
    """A handler runs from its start whenever its job is claimed: after a wait, a retry or a crash."""

    def __init__(self, services: Services, job: Job, session: Session) -> None:
        self.job, self.store = job, services.store
        self.limits, self.connectors, self.tools = services.limits, services.connectors, services.tools
        self.item = cast(InboxItem, job.payload)
        self.progress = dict(job.progress)  # notes that are stored with every commit
        self.steps: dict[str, ToolStep] = {}
        self.transcript = Transcript(session)
        self.journal = Journal(self.store, services.log, job, self.transcript, self._progress)
        self.requests = Requests(job, self.journal, ())
        self.emit, self.commit = self.journal.emit, self.journal.commit
        self._worked_before, self._claimed = job.progress.get("worked_ms", 0), time.monotonic()
        self._counts: Counter[str] = Counter()
        self._replies = 0

    @classmethod
    async def open(cls, services: Services, job: Job) -> Turn:
        stored = cast(Session | None, services.log.live and await services.store.load_conversation(job.conversation))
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
    def sender(self) -> str:
        return str(self.item["payload"].get("metadata", {}).get("sender", ""))

    @property
    def data(self) -> Json:
        """What came with the text."""
        return dict(self.item["payload"].get("metadata", {}).get("data", {}))

    @property
    def session(self) -> Session:
        """As of the last commit, with this turn's own changes since."""
        return self.transcript.session

    @property
    def messages(self) -> list[Message]:
        return self.transcript.messages

    @property
    def worked_ms(self) -> int:
        return int(self._worked_before + (time.monotonic() - self._claimed) * 1000)

    def count_time_since(self, began: int) -> None:
        """Charge this turn for its waits too."""
        self._worked_before, self._claimed = now_ms() - began, time.monotonic()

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

    @overload
    async def run[T](self, name: str, function: Callable[[], Awaitable[T]], retry: Retry = ...) -> T: ...

    @overload
    async def run[T](self, name: str, function: Callable[[], T], retry: Retry = ...) -> T: ...

    async def run(self, name: str, function: Callable[[], Any], retry: Retry = "idempotent") -> Any:
        """Call `function` and store its JSON result; a replay gets that result and calls nothing.

        A crash can fall between the effect and the checkpoint. The call is then made again, so give
        the outside service a key made from `execution_id` and `name`, or else say `retry="never"`.
        """
        check_retry(retry)
        if not callable(function):
            raise TurnFailed(f"The step {name!r} takes a function. Write `lambda:` before the call.", "step.input")
        key = self._step_key(name)
        step = self.steps.get(key)
        if step and not step.done and retry == "never":
            raise TurnFailed(f"The step {name!r} began and did not finish, so it is not repeated.", "unknown")
        if not (step and step.done):
            if retry == "never":
                self.record_step(ToolStep(key, done=False))
                await self.commit()
            replies = self._replies
            with self.scope(name):
                output = _as_json(name, await resolved(function()))
            if self._replies > replies:
                await self.commit()  # A replay will skip the step, and with it the replies made inside.
            step = await self._save(ToolStep(key, True, output))
            if step is None:
                raise LeaseLost
            self.steps[key] = step
        return step.output

    async def _save(self, step: ToolStep) -> ToolStep | None:
        """The effect has happened, so its result is worth waiting out a restart of the database for."""
        for _ in range(SAVE_RETRIES):
            with suppress(StoreError):
                return await self.store.save_tool_step(self.job, step)
            await asyncio.sleep(STORE_PAUSE_SECONDS)
        return await self.store.save_tool_step(self.job, step)

    async def call(self, name: str, /, **arguments: Any) -> Any:
        """Call one of the agent's tools as the model would, approval included, and checkpoint its JSON output.

        Calls of one tool are told apart by their order. Raises `ToolError`, on a replay too.
        """
        if name not in self.tools:
            raise LookupError(f"There is no tool {name!r}. The tools are: {', '.join(self.tools)}.")
        tool, step = self.tools[name], self._numbered(name)
        context = ToolContext(self, self.item["id"], _digest(step), None)
        stored = self.steps.get(self._step_key(step))
        input = None if stored and stored.done else await tool.admit(arguments, context)

        async def attempt() -> Json:
            try:
                return {"output": tool.as_json(await tool.run(input, context))}
            except ToolError as error:
                return {"error": error.failure}

        outcome = await self.run(step, attempt, tool.retry)
        if "error" in outcome:
            raise ToolError(**outcome["error"])
        return outcome["output"]

    async def approve(self, question: str, timeout_ms: int = APPROVAL_TIMEOUT_MS) -> bool:
        """Whether a person said yes in time. The turn waits without a lease, and then starts over."""
        request = {"action": question, "resources": [], "source": {"type": "handler"}}
        return self.requests.ask("permission", request, self._numbered(f"approve {question}"), timeout_ms).granted

    def reply(self, text: str, key: str | None = None, kind: str = "reply", request: Json | None = None) -> None:
        """Queue text for the channel that the turn came from. A replay queues nothing twice."""
        origin = self.item.get("origin")
        if origin and (request or not origin.get("requestsOnly")):
            id = f"{self.execution_id}:{_digest(key or self._numbered('reply'))}"
            place = (self.conversation, self.execution_id, self.job.queue)
            for output in outputs(id, *place, origin, text, kind=kind, request=request):
                self.journal.queue(output)
            self._replies += 1

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Number replies and calls apart inside a step that a replay may skip."""
        token = _scope.set(name)
        try:
            yield
        finally:
            _scope.reset(token)

    def _numbered(self, what: str) -> str:
        counted = f"{_scope.get()}/{what}" if _scope.get() else what
        self._counts[counted] += 1
        return f"{counted}#{self._counts[counted]}"

    def _step_key(self, name: str) -> str:
        return f"{self.execution_id}:run:{_digest(name)}"

    async def take_steering(self, heed: Callable[[InboxItem], bool]) -> None:
        """Bring in the prompts that were sent to steer this turn, save those that `heed` leaves for later."""
        for job in await self.store.unfinished_inbound(self.conversation):
            if job.id == self.job.id:
                if job.interrupted:
                    raise Interrupted(job.interrupted)
            elif (
                (item := cast(InboxItem, job.payload))["type"] == "user" and item["delivery"] == "steer" and heed(item)
            ):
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


def _digest(name: str) -> str:
    """Any text can name a step, though not any can be a database's key."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:24]


def _as_json(name: str, output: object) -> Any:
    """The first run sees just what a replay will."""
    try:
        return json.loads(json.dumps(output, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TurnFailed(f"The step {name!r} must return JSON: {error}.", "step.output") from None
