"""The runtime as a library."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any, Self

from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from noircode.protocol.ids import new_id
from noircode.protocol.messages import Json, Message
from noircode.runtime.channel import Channel, ChannelEvent, check_name
from noircode.runtime.chat import Capability, Chat, Memory, Prompt
from noircode.runtime.engine import Engine
from noircode.runtime.intake import Intake
from noircode.runtime.limits import Limits
from noircode.runtime.model import Model
from noircode.runtime.outbox import Outbox
from noircode.runtime.tool import Tool
from noircode.runtime.turn import Services, Turn, resolved
from noircode.runtime.worker import WorkerOptions
from noircode.store.contract import DIRECTIONS, Approval, Job, RuntimeStore

GRACE_MS = 5_000


class Agent:
    """Accepts events, runs a turn for each with a `model` or a `handler`, and delivers the answers.

    Constructing one does no I/O. Agents that share a store need different names.
    """

    def __init__(
        self,
        *,
        store: RuntimeStore,
        model: Model | None = None,
        handler: Callable[[Turn], Awaitable[str | None] | str | None] | None = None,
        channels: Sequence[Channel] = (),
        tools: Sequence[Tool] = (),
        prompts: Sequence[Prompt] | Prompt = (),
        memory: Memory | None = None,
        capabilities: Sequence[Capability] = (),
        connectors: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
        worker: WorkerOptions | None = None,
        autostart: bool = True,
        name: str = "agent",
    ) -> None:
        if (model is None) == (handler is None):
            raise ValueError("An Agent takes either a model or a handler.")
        if handler and (prompts or memory is not None):
            raise ValueError("Prompts and memory are for a model; an Agent with a handler would not use them.")
        self.name, self.store = check_name("an agent", name), store
        self._model, self._handler, self._memory, self._autostart = model, handler, memory, autostart
        self._prompts = [prompts] if isinstance(prompts, str) or callable(prompts) else list(prompts)
        self._prompts += [prompt for capability in capabilities for prompt in capability.prompts]
        tools = [*tools, *(tool for capability in capabilities for tool in capability.tools)]
        _check_parts(store, model, channels, tools)
        _unique("tools", (tool.name for tool in tools))
        _unique("channels", (channel.name for channel in channels))
        connectors, limits = connectors or {}, limits or Limits()
        options = replace(worker or WorkerOptions(), queue=name)
        services = Services(store, limits=limits, connectors=connectors, tools={tool.name: tool for tool in tools})
        self._engine = Engine(services, self._handle, options)
        self._outbox = Outbox(store, channels, limits, options) if channels else None
        self._intake = Intake(self._engine)
        self._asgi = Starlette(routes=self._intake.routes(channels), lifespan=self._lifespan)
        self._parts = [*channels, *connectors.values(), *capabilities, memory, store, model]
        self._started = self._closed = False
        self.fetch = _Fetch(self._serve)  # the ASGI application

    async def start(self) -> None:
        """Begin to run turns and deliver replies in this process. Raises `StoreError` if the store is unusable."""
        await self.store.unfinished_inbound("")
        self._start()

    async def close(self, grace_ms: int = GRACE_MS) -> None:
        """Stop polling, give running work a moment to end, hand back the rest, and close every part."""
        if self._closed:
            return
        self._closed = True
        async with AsyncExitStack() as closing:  # One part that fails does not keep the others open.
            for part in reversed({id(part): part for part in self._parts}.values()):
                closing.push_async_callback(_close, part)
            if self._outbox:
                closing.push_async_callback(self._outbox.stop, grace_ms)
            await self._engine.stop(grace_ms)

    async def __aenter__(self) -> Self:
        try:
            await self.start()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def submit(self, text: str, *, conversation: str, id: str | None = None, data: Json | None = None) -> bool:
        """Accept work from the application itself. False if this `id` was accepted before."""
        event = ChannelEvent(new_id("job") if id is None else id, conversation, text, data=data or {})
        return await self._intake.enqueue(None, event)

    async def messages(self, conversation: str, limit: int = 100) -> list[Message]:
        """The latest messages of a conversation that `submit` named, oldest first."""
        return await self.store.load_messages(self._intake.key(None, conversation), limit)

    async def approvals(self) -> list[Approval]:
        """What turns are waiting for."""
        return await self.store.pending_approvals(self.name)

    async def decide(self, approval_id: str, approve: bool, message: str = "") -> bool:
        """False unless the approval was pending and had not expired."""
        approval = await self.store.get_approval(approval_id)
        if approval is None or not approval.conversation.startswith(f"{self.name}:"):
            return False
        return await self._engine.decide(approval, {"decision": "once" if approve else "reject", "message": message})

    async def dead_jobs(self, limit: int = 100) -> list[Job]:
        """The turns, and then the replies, that were given up on: the latest `limit` of each."""
        return [job for direction in DIRECTIONS for job in await self.store.dead_jobs(direction, self.name, limit)]

    async def retry(self, job_id: str) -> bool:
        """Queue a dead job again, with its execution id and checkpoints."""
        return await self.store.revive_job("inbound", job_id) or await self.store.revive_job("outbound", job_id)

    def _start(self) -> None:
        if not (self._started or self._closed):
            self._started = True
            self._engine.start()
            if self._outbox:
                self._outbox.start()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._autostart and scope["type"] == "http":  # A mounted application gets no lifespan.
            self._start()
        await self._asgi(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        try:
            await (self.start() if self._autostart else self.store.unfinished_inbound(""))
            yield
        finally:
            await self.close()

    async def _handle(self, turn: Turn) -> str | None:
        if self._model is not None:
            return await Chat(turn, self._model, self._prompts, self._memory).answer()
        assert self._handler
        answer = await resolved(self._handler(turn))
        if not isinstance(answer, str | None):
            raise TypeError(f"A handler returns text or None, not {type(answer).__name__}.")
        return answer


class _Fetch:
    """Servers take a bound method for an application of the older, two-step kind."""

    def __init__(self, serve: Callable[[Scope, Receive, Send], Awaitable[None]]) -> None:
        self._serve = serve

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._serve(scope, receive, send)


def _check_parts(store: object, model: object, channels: object, tools: Sequence[object]) -> None:
    """These mistakes would otherwise show only when the first event arrives."""
    if not hasattr(store, "claim_inbound"):
        raise ValueError('`store` is a RuntimeStore, such as sqlite_store("noir.db").')
    if isinstance(model, str):
        raise ValueError("`model` is an adapter, such as OpenAIChat(model=…, base_url=…), and not a model's name.")
    if not (isinstance(channels, Sequence) and all(hasattr(channel, "default_path") for channel in channels)):
        raise ValueError("`channels` is a list of Channel objects. One with its own __init__ calls Channel's too.")
    for tool in tools:
        if not isinstance(tool, Tool):
            raise ValueError(f"{getattr(tool, '__name__', tool)!r} is not a tool. Decorate it with @tool().")


def _unique(kind: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two {kind} are named {repeated[0]!r}. Rename one.")


async def _close(part: object) -> None:
    if hook := getattr(part, "aclose", None) or getattr(part, "close", None):
        await resolved(hook())
