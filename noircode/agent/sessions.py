"""What clients can do to a session from outside its turns."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, cast

from noircode.agent.agents import pick_agent, pick_primary
from noircode.agent.coder import Coder
from noircode.agent.environments import Environment, fingerprint
from noircode.agent.errors import Conflict, Invalid, NotFound
from noircode.agent.recovery import PRIVATE, adopt_orphans
from noircode.agent.transfer import finished
from noircode.agent.undo import Reverts, rewound
from noircode.config.paths import project_id, project_root
from noircode.config.section import ConfigError
from noircode.protocol.events import Event, EventType, new_event
from noircode.protocol.ids import new_id, now_ms
from noircode.protocol.messages import Json, ModelRef
from noircode.protocol.models import parse_model
from noircode.protocol.sessions import Delivery, InboxItem, Rule, Session, TurnOptions
from noircode.runtime.engine import Engine
from noircode.store.catalog import Catalog
from noircode.store.contract import Approval, Changes, Job
from noircode.store.driver import encode

MAX_INBOX = 100
_NOT_FORKED = ("paused", "draftTitle", "counted", "depth", "callID")


def job_key(session_id: str, item_id: str) -> str:
    return f"{session_id}:{item_id}"


class Sessions:
    def __init__(self, engine: Engine, catalog: Catalog, coder: Coder) -> None:
        self.engine, self.store, self.catalog, self.coder = engine, engine.store, catalog, coder
        self._deleting: set[str] = set()
        self.host = engine.options.queue.partition(PRIVATE)[0]

    async def find(self, session_id: str) -> Session | None:
        stored = cast(Session | None, await self.store.load_conversation(session_id))
        return stored if stored and stored["location"]["directory"] else None

    async def get(self, session_id: str) -> Session:
        if session := await self.find(session_id):
            return session
        raise NotFound(f"There is no session {session_id}. `noircode session list` shows them.")

    def require_local(self, session: Session) -> None:
        if (host := session.get("host", self.host)) != self.host:
            raise Conflict(f"This session's files are on {host}. It can be read here, and changed only there.")

    async def record(self, session_id: str, type: EventType, /, **data: Any) -> None:
        """Store and publish an event, with its effect on the session."""
        await self.record_together(session_id, [new_event(type, session_id, **data)])

    async def record_together(self, session_id: str, events: Sequence[Event]) -> None:
        """In one commit. A session that has been deleted gets none of them."""

        async def commit(changes: Changes) -> bool:
            return await self.find(session_id) is not None and await self.store.commit(changes)

        await self.engine.record(session_id, events, commit)

    async def create(
        self,
        directory: Path,
        *,
        id: str | None = None,
        title: str | None = None,
        agent: str | None = None,
        model: ModelRef | None = None,
        permissions: Sequence[Rule] = (),
        parent: str | None = None,
        metadata: Json | None = None,
        messages: Sequence[Any] = (),
    ) -> Session:
        """Creating an `id` again returns that session. `messages` seeds a fork or an import."""
        setup, environment = await self.coder.extensions.setup(directory), self.coder.environments.at(directory)
        config, project = setup.settings.config, project_root(directory)
        chosen = (pick_agent if parent else pick_primary)(setup.agents, agent or config.agent)
        if model := model or (parse_model(chosen.model) if chosen.model else None):
            await self.coder.providers.model(model, config, environment)
        else:
            with suppress(ConfigError):  # The first prompt says how to set a model up.
                model = await self.coder.providers.default(config, environment)
        fields = {
            "projectID": project_id(project),
            "project": str(project),
            "location": {"directory": str(directory)},
            "agent": chosen.name,
            "host": self.host,
            "permissions": list(permissions),
        }
        optional = {"title": title, "model": model, "parentID": parent, "metadata": metadata}
        id = id or new_id("ses")

        async def commit(changes: Changes) -> bool:
            changes.messages = {message["id"]: encode(message) for message in messages}
            return await self.store.load_conversation(id) is None and await self.store.commit(changes)

        given = {key: value for key, value in optional.items() if value}
        await self.engine.record(id, [new_event("session.created", id, **fields, **given)], commit)
        return await self.get(id)

    async def submit(
        self,
        session: Session,
        type: Literal["user", "compaction", "shell"],
        payload: Json,
        *,
        id: str | None = None,
        delivery: Delivery = "queue",
        options: TurnOptions | None = None,
        environment: Environment | None = None,
        origin: Json | None = None,
    ) -> InboxItem:
        """Accept work durably. An `id` that was accepted before runs nothing."""
        if type == "user" and "parentID" in session and "rootPrompt" not in payload.get("metadata", {}):
            payload = await self._as_follow_up(session, payload)
        item: InboxItem = {
            "id": id or new_id("msg"),
            "sessionID": session["id"],
            "type": type,
            "payload": payload,
            "delivery": delivery,
            "time": {"created": now_ms()},
            "options": options or {},
        }
        if environment is not None:
            item["environment"] = fingerprint(environment)
        if origin:
            item["origin"] = origin
        key = job_key(session["id"], item["id"])
        if id and (await self.catalog.has_job(key) or await self.catalog.message(session["id"], id)):
            return item
        unfinished = await self.store.unfinished_inbound(session["id"])
        await adopt_orphans(self.catalog, self.engine.options.queue, unfinished)
        if len(unfinished) > MAX_INBOX:
            raise Conflict(f"{MAX_INBOX} prompts are already waiting in this session. Take some back, or wait.")
        if environment is not None:
            await self.attach(session, environment, item["id"])
        async with Reverts(self, session).accepting(type):
            if not await self.find(session["id"]) or session["id"] in self._deleting:
                raise NotFound("The session has been deleted.")
            await self.engine.accept(item, key)
        return item

    async def _as_follow_up(self, child: Session, payload: Json) -> Json:
        """What a user has a subagent do is undone with the prompt that started that subagent."""
        async for message in self.catalog.messages(child["id"]):
            if message["type"] == "user" and (root := message.get("metadata", {}).get("rootPrompt")):
                return {**payload, "metadata": {**payload.get("metadata", {}), "rootPrompt": root}}
        return payload

    async def attach(self, session: Session, environment: Environment, *prompts: str) -> None:
        """Learn a client's environment, and go on with the turns that were waiting for it."""
        self.coder.environments.remember(environment, session["id"], session["location"]["directory"])
        self.coder.environments.senders_present(prompts)
        if session["status"] == "running":
            for member in await self.catalog.family(session["id"]):
                await self.store.wake_inbound(member)

    async def inbox(self, session_id: str) -> list[Job]:
        return [job for job in await self.store.unfinished_inbound(session_id) if not job.progress]

    async def take_back(self, session_id: str, item_id: str) -> bool:
        jobs = await self.inbox(session_id)
        job = next((job for job in jobs if job.payload["id"] == item_id), None)
        return job is not None and await self.engine.withdraw(job)

    async def interrupt(self, session_id: str, reason: str = "user") -> bool:
        """Stop the session's turn and those of its subagents."""
        await self.unblock(session_id)
        stopped = await self.engine.interrupt(session_id, reason)
        for child in (await self.catalog.family(session_id))[1:]:
            await self.engine.interrupt(child, reason)
        return stopped

    async def unblock(self, session_id: str) -> None:
        await adopt_orphans(self.catalog, self.engine.options.queue, await self.store.unfinished_inbound(session_id))

    async def abandon(self, session_id: str, item_id: str) -> None:
        """Stop one prompt, whether it is running or still waiting."""
        if not await self.take_back(session_id, item_id):
            jobs = await self.store.unfinished_inbound(session_id)
            if jobs and jobs[0].payload["id"] == item_id:
                await self.interrupt(session_id)

    async def stop(self, session_id: str) -> None:
        """Take back all that is waiting, interrupt, and wait until nothing runs here or below."""
        family = await self.catalog.family(session_id)
        for _ in range(1000):
            jobs = [job for member in family for job in await self.store.unfinished_inbound(member)]
            if not jobs:
                return
            for job in reversed(jobs):
                if not job.interrupted and not await self.engine.withdraw(job):
                    await self.engine.interrupt(job.conversation)
            await asyncio.sleep(0.01)
        raise Conflict("The session's turn has not stopped yet. Try again in a moment.")

    async def pending_requests(self, session_id: str) -> list[Approval]:
        """What the session and its subagents are waiting for the user to answer."""
        pending: list[Approval] = []
        for member in await self.catalog.family(session_id):
            for job in (await self.store.unfinished_inbound(member))[:1]:
                pending += [a for a in await self.store.load_approvals(job.id) if a.status == "pending"]
        return pending

    async def fork(self, session: Session, before: str | None = None) -> Session:
        """A new session with the finished steps of this one, up to the message `before`."""
        if before and not await self.catalog.message(session["id"], before):
            raise Invalid(f"This session has no message {before}.")
        end = before or session.get("revert", {}).get("messageID")
        everything = [message async for message in self.catalog.messages(session["id"])]
        messages = finished(list(takewhile(lambda message: message["id"] != end, everything)))
        metadata = session["metadata"] | rewound(session["metadata"], everything, end)
        fork = await self.create(
            Path(session["location"]["directory"]),
            title=f"{session.get('title', 'Untitled')} (fork)",
            agent=None if "parentID" in session else session["agent"],
            model=session.get("model"),
            permissions=session["permissions"],
            metadata={key: value for key, value in metadata.items() if key not in _NOT_FORKED},
            messages=messages,
        )
        ids = [message["id"] for message in messages]
        await self.coder.undo.fork(session["id"], fork["id"], ids)
        boundary = {"type": "before", "messageID": end} if end else {"type": "through", "messageID": "".join(ids[-1:])}
        await self.record(fork["id"], "session.forked", parentID=session["id"], boundary=boundary)
        return fork

    async def delete(self, session_id: str) -> None:
        self._deleting.add(session_id)
        try:
            await self.stop(session_id)
            for member in reversed(await self.catalog.family(session_id)):
                await self.engine.record(member, [new_event("session.deleted", member)], self.catalog.delete)
                await self.coder.forget(member)
        finally:
            self._deleting.discard(session_id)
