"""Subagents are child sessions. The parent's turn parks while they work, and their cost rolls up into it."""

import asyncio
import hashlib
from typing import TYPE_CHECKING

from noircode.agent.background import Background
from noircode.protocol.events import TURN_ENDINGS, Event
from noircode.protocol.models import parse_model
from noircode.protocol.sessions import Session, TurnOptions
from noircode.protocol.summary import count_tokens, token_counts
from noircode.runtime.errors import Interrupted, Parked, ToolError
from noircode.runtime.loop import last_words
from noircode.runtime.tool import ToolResult
from noircode.tools.scope import Context

if TYPE_CHECKING:
    from noircode.agent.sessions import Sessions

MAX_DEPTH = 2
MAX_PER_TURN = 50
RECHECK_MS = 30_000  # in case the wake-up at a child's end is lost


class Subagents:
    def __init__(self, sessions: Sessions, background: Background) -> None:
        self._sessions, self._background = sessions, background
        self._rolling_up = asyncio.Lock()
        self._working: set[str] = set()

    async def run(self, context: Context, agent: str, description: str, prompt: str) -> ToolResult:
        """Every id comes from the call's key, so a replay finds the same child and starts nothing."""
        key = hashlib.sha256(context.idempotency_key.encode()).hexdigest()[:24]
        child = await self._sessions.find(f"ses_{key}") or await self._create(context, f"ses_{key}", agent, description)
        if not context.note:
            await context.checkpoint("started")
        context.progress({"sessionID": child["id"]})
        turn = context.turn
        inherited = turn.item["payload"].get("metadata", {}) if "parentID" in turn.session else {}
        options: TurnOptions = {
            **context.deps.options,
            "timeoutMs": max(1, turn.limits.run_timeout_ms - turn.worked_ms),
        }
        options.pop("agent", None)
        options.pop("model", None)
        self._working.add(child["id"])
        await self._sessions.submit(
            child,
            "user",
            {"text": prompt, "metadata": {"rootPrompt": turn.prompt_id, "rootItem": turn.item["id"], **inherited}},
            id=f"msg_{key}",
            options=options,
            origin={**turn.item["origin"], "requestsOnly": True} if "origin" in turn.item else None,
            environment=context.deps.environment if "environment" in turn.item else None,
        )
        if await self._sessions.store.unfinished_inbound(child["id"]):
            raise Parked(RECHECK_MS)
        self._working.discard(child["id"])
        await self._roll_up(child["id"])
        return await self._result(child["id"])

    async def _create(self, context: Context, id: str, name: str, description: str) -> Session:
        if context.note:
            raise ToolError("The user deleted the subagent's session.")
        parent, progress = context.turn.session, context.turn.progress
        agents = (await self._sessions.coder.extensions.setup(context.deps.location)).agents
        usable = {agent.name: agent for agent in agents.values() if agent.mode != "primary"}
        if name not in usable:
            raise ToolError(f"There is no subagent {name!r}. Choose one of: {', '.join(usable)}.")
        if (depth := parent["metadata"].get("depth", 0) + 1) > MAX_DEPTH:
            raise ToolError(f"Subagents nest {MAX_DEPTH} deep at most. Do this yourself.")
        progress["subagents"] = progress.get("subagents", 0) + 1
        if progress["subagents"] > MAX_PER_TURN:
            raise ToolError(f"A turn may start {MAX_PER_TURN} subagents at most. Do this yourself.")
        model = usable[name].model
        return await self._sessions.create(
            context.deps.location,
            id=id,
            title=description,
            agent=name,
            model=parse_model(model) if model else parent["model"],
            parent=parent["id"],
            metadata={"depth": depth, "callID": context.call_id},
        )

    async def _result(self, child_id: str) -> ToolResult:
        messages, metadata = await self._sessions.store.load_messages(child_id, 20), {"sessionID": child_id}
        ending = messages[-1] if messages else None
        if ending is None or ending["type"] != "idle":
            raise ToolError("The subagent was stopped before it began.", metadata=metadata)
        if ending.get("reason") == "inactivity":
            raise Interrupted("inactivity")
        if ending["outcome"] != "succeeded":
            cause = f"failed: {ending['error']['message']}" if "error" in ending else "was interrupted."
            raise ToolError(f"The subagent {cause}", metadata=metadata)
        return ToolResult(last_words(messages), metadata)

    def observe(self, event: Event) -> None:
        session_id = event["data"]["sessionID"]
        if event["type"] in TURN_ENDINGS:
            self._background.start(self._turn_ended(session_id, event["type"] == "session.execution.succeeded"))
        elif event["type"] == "session.usage.recorded" and session_id in self._working:
            self._background.start(self._roll_up(session_id))

    async def _turn_ended(self, session_id: str, succeeded: bool) -> None:
        self._working.discard(session_id)
        if not succeeded:
            for child in (await self._sessions.catalog.family(session_id))[1:]:
                await self._sessions.engine.interrupt(child)
        if (session := await self._sessions.find(session_id)) and "parentID" in session:
            await self._roll_up(session_id)
            await self._sessions.store.wake_inbound(session["parentID"])

    async def _roll_up(self, child_id: str) -> None:
        """Record in the parent what the child has used since last time. A missed call is made up by the next."""
        async with self._rolling_up:
            child = await self._sessions.find(child_id)
            parent = child and await self._sessions.find(child["parentID"])
            if not (child and parent):
                return
            cost, *tokens = total = [child["cost"], *token_counts(child["tokens"])]
            counted = parent["metadata"].get("counted", {}).get(child_id, [0] * len(total))
            if total != counted:
                await self._sessions.record(
                    parent["id"],
                    "session.usage.recorded",
                    source="subagent",
                    model=child["model"],
                    tokens=count_tokens(*(int(now - then) for now, then in zip(tokens, counted[1:], strict=True))),
                    cost=cost - counted[0],
                    unpriced=child["unpriced"],
                    counted={child_id: total},
                )
