"""Undo as a session's clients see it: stage, redo or commit, with the events that say so."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, cast

from noircode.agent.errors import Conflict, Invalid, NotFound
from noircode.agent.undo.metadata import rewound
from noircode.agent.undo.rewind import STAGED_PATCHES, Choices, Plan, Rewind
from noircode.agent.undo.turns import Turns
from noircode.protocol.events import new_event
from noircode.protocol.messages import Json, Message
from noircode.protocol.sessions import Session
from noircode.protocol.undo import ChangedFile, Preview, Revert, TimelineEntry

if TYPE_CHECKING:
    from noircode.agent.sessions import Sessions

BACKGROUND = "What background commands changed is not recorded, and any that still run go on."
STILL_UNDONE = "Redo could not bring these files back. Remove the cause and redo again."


class Reverts:
    """Made for one request."""

    def __init__(self, sessions: Sessions, session: Session) -> None:
        self.sessions, self.session, self.undo = sessions, session, sessions.coder.undo
        self.rewind = Rewind(self.undo.history, self.undo.journal, session["id"], session["project"])

    @property
    def staged(self) -> Revert | None:
        return cast("Revert | None", self.session.get("revert"))

    @property
    def _first_hidden(self) -> str | None:
        return self.staged.get("messageID") if self.staged else None

    def _staged_copy(self) -> Revert:
        return self.staged.copy() if self.staged else Revert(files=[], notes=[], keep=[])

    async def timeline(self) -> list[TimelineEntry]:
        turns, counts = await self._turns(), await self._read(self.rewind.counts)
        hidden = turns.before(self._first_hidden)
        return [
            {
                "messageID": prompt["id"],
                "text": prompt["text"],
                "created": prompt["time"]["created"],
                "files": counts.get(prompt["id"], 0),
                "undone": number >= hidden,
            }
            for number, prompt in enumerate(turn.prompt for turn in turns.all)
        ]

    async def diff(self, first: str | None, last: str | None, file: str | None) -> list[ChangedFile]:
        prompts = await self._span(first, last)
        return await self._read(lambda: self.rewind.diff(prompts, file))

    async def preview(self, message_id: str | None, choices: Choices, files: bool, conversation: bool) -> Revert:
        """What `stage` would do, beyond what is staged already."""
        plan, revert = await self._plan(message_id, choices, files, conversation)
        revert["files"] = (await self._run(lambda: self.rewind.preview(plan)))["files"]
        return revert

    async def stage(self, message_id: str | None, choices: Choices, files: bool, conversation: bool) -> Revert:
        """Without `message_id`, go one prompt further back."""
        await self._plan(message_id, choices, False, conversation or files)  # a bad request stops nothing
        async with self._alone():
            return await self._stage(*await self._plan(message_id, choices, files, conversation))

    async def revert_file(self, file: str, message_id: str | None, overwrite: bool) -> Revert:
        """It joins the staged undo, or starts one, so that redo brings it back."""
        prompts = await self._span(message_id, message_id)
        choices = Choices(overwrite=[file] if overwrite else [])
        async with self._alone(interrupt=False):
            plan = await self._read(lambda: self.rewind.plan_file(prompts, file, choices))
            if not plan.moves:
                raise NotFound(f"There is no change to {file!r} to revert. The session's diff lists the files.")
            return await self._stage(plan, self._staged_copy())

    async def preview_redo(self, choices: Choices) -> Preview:
        plan = await self._plan_redo(choices)
        return await self._run(lambda: self.rewind.preview(plan))

    async def redo(self, choices: Choices) -> Preview:
        async with self._alone(interrupt=False):
            plan = await self._plan_redo(choices)
            report = await self._run(lambda: self.rewind.preview(plan, STAGED_PATCHES))
            return cast(Preview, await self._apply(plan, {"type": "session.revert.cleared", "data": report}))

    async def commit(self) -> None:
        async with self._locked():
            await self._commit()

    @asynccontextmanager
    async def accepting(self, type: str) -> AsyncIterator[None]:
        """Let no undo begin while new work is accepted. Only a prompt gives up redo."""
        async with self._locked():
            if type == "user":
                await self._commit()
            elif type == "compaction" and self._first_hidden:
                raise Conflict("Some messages are undone. Redo them or send a prompt, then compact.")
            yield

    async def _commit(self) -> None:
        if not self.staged:
            return
        if self._first_hidden and await self.sessions.store.unfinished_inbound(self.session["id"]):
            raise Conflict("Your command is still running, and this would make the undo final. Let it end or stop it.")
        session_id, to = self.session["id"], self._first_hidden
        messages = await self._messages()
        turns, names = Turns(messages), []
        cut = turns.before(to)
        dropped, heir = turns.ids[cut:], turns.ids[cut - 1] if cut else ""
        with suppress(Conflict):  # a broken history must not block the next prompt
            names = await self._run(lambda: self.rewind.restored_unseen(dropped))
        events = [new_event("session.revert.committed", session_id, to=to)]
        if metadata := rewound(self.session["metadata"], messages, to):
            events.append(new_event("session.metadata.updated", session_id, metadata=metadata))
        if names:
            listed = ", ".join(names[:30]) + (f" and {len(names) - 30} more" if len(names) > 30 else "")
            text = f"The user took back your earlier changes to: {listed}"
            events.append(new_event("session.synthetic", session_id, text=text))
        await self.sessions.record_together(session_id, events)
        with suppress(Conflict):
            await self._run(lambda: self.rewind.commit(dropped, heir))

    @classmethod
    async def recover(cls, sessions: Sessions) -> None:
        """At start-up, finish and announce each undo or redo that a crash cut short."""
        undo = sessions.coder.undo
        await undo.recover()
        with suppress(Conflict, OSError, sqlite3.Error):
            for step in await undo.run(undo.history.unannounced) if undo.has_history else ():
                if session := await sessions.find(step.session):
                    await cls(sessions, session)._finish(step.id)

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        async with self.undo.locks.setdefault(self.session["id"], asyncio.Lock()):
            self.session = await self.sessions.get(self.session["id"])
            yield

    @asynccontextmanager
    async def _alone(self, *, interrupt: bool = True) -> AsyncIterator[None]:
        session_id = self.session["id"]
        async with self._locked():
            jobs = await self.sessions.store.unfinished_inbound(session_id)
            if len(jobs) > 1:
                raise Conflict("Prompts are waiting in this session. Take them back or let them run, then undo.")
            if jobs and not interrupt:
                raise Conflict("A turn is running in this session. Interrupt it or let it end, then try again.")
            if jobs:
                await self.sessions.stop(session_id)
            if not self.staged:  # a crash may have come between a commit's event and its tidying
                await self._run(self.rewind.give_up_redo)
            yield

    async def _plan(
        self, message_id: str | None, choices: Choices, files: bool, conversation: bool
    ) -> tuple[Plan, Revert]:
        if not (files or conversation):
            raise Invalid("`files` and `conversation` are both false, which leaves nothing to undo.")
        if parent := self.session.get("parentID"):
            raise Invalid(f"A subagent's work is undone with the prompt that led to it, in session {parent}.")
        turns = await self._turns()
        start = turns.place(message_id) if message_id else turns.before(self._first_hidden) - 1
        if start < 0:
            raise Conflict("There is nothing to undo.")
        revert = self._staged_copy()
        newly_kept = set(choices.keep) - set(revert["keep"])
        revert["keep"] = sorted({*revert["keep"], *choices.keep} - {*choices.overwrite})
        if conversation:
            prompt = turns.all[start].prompt
            revert["messageID"] = prompt["id"]
            revert["prompt"] = {"text": prompt["text"], "files": prompt.get("files", [])}
        if not files:
            return Plan(), revert
        calls = {call for turn in turns.all[start:] for call in turn.calls}
        choices = Choices(revert["keep"], choices.overwrite)
        plan = await self._read(lambda: self.rewind.plan_undo(turns.ids[start:], calls, choices))
        self._check_kept(plan, newly_kept)
        revert["notes"] = plan.notes + [BACKGROUND] * any(turn.background for turn in turns.all[start:])
        return plan, revert

    async def _plan_redo(self, choices: Choices) -> Plan:
        if not self.staged:
            raise Conflict("There is nothing to redo.")
        plan = await self._read(lambda: self.rewind.plan_redo(choices))
        self._check_kept(plan, choices.keep)
        if self.staged["files"] and not plan.reversed:
            plan.notes.append("Redo has no record of the files, so they stay.")
        return plan

    def _check_kept(self, plan: Plan, names: Iterable[str]) -> None:
        """A mistyped name would have the very file changed that the user meant to keep."""
        if unknown := self.rewind.outside(plan, names):
            raise Invalid(f"`keep` names {unknown[0]!r}, which this would not change. The preview lists the files.")

    async def _stage(self, plan: Plan, revert: Revert) -> Revert:
        """The revert's `files` are those of every stage so far."""
        files = (await self._run(lambda: self.rewind.preview(plan, STAGED_PATCHES)))["files"]
        earlier = [] if plan.reversed else revert["files"]
        if plan.prompt:  # whatever was left before has been judged afresh
            earlier = [file for file in earlier if file["action"] in ("restore", "merge")]
        revert["files"] = list({file["file"]: file for file in (*earlier, *files)}.values())
        event = {"type": "session.revert.staged", "data": {"revert": revert}}
        return cast(Revert, (await self._apply(plan, event))["revert"])

    async def _apply(self, plan: Plan, event: Json) -> Json:
        async with self.undo.trackers.writing(move.path for move in plan.moves if move.writes):
            return await self._finish(await self._run(lambda: self.rewind.write_down(plan, event)))

    async def _finish(self, step: int) -> Json:
        event = await self._run(lambda: self.rewind.carry_out(step))
        await self.sessions.record(self.session["id"], event["type"], **event["data"])
        if event["type"] == "session.revert.staged":
            await self._run(lambda: self.rewind.announced(step))
        elif left := [file for file in event["data"]["files"] if file["action"] == "skipped"]:
            # The staged undo has their only copy, so it lives on for them.
            revert = Revert(files=left, notes=[STILL_UNDONE], keep=[])
            await self.sessions.record(self.session["id"], "session.revert.staged", revert=revert)
            await self._run(lambda: self.rewind.keep_redo_for([file["file"] for file in left], step))
        else:
            await self._run(self.rewind.give_up_redo)
        return cast(Json, event["data"])

    async def _messages(self) -> list[Message]:
        return [message async for message in self.sessions.catalog.messages(self.session["id"])]

    async def _turns(self) -> Turns:
        return Turns(await self._messages())

    async def _span(self, first: str | None, last: str | None) -> list[str] | None:
        """None stands for the whole session."""
        return (await self._turns()).span(first, last) if first or last else None

    async def _read[T](self, work: Callable[[], T]) -> T:
        await self.undo.trackers.settle(self.rewind.root)
        return await self._run(work)

    async def _run[T](self, work: Callable[[], T]) -> T:
        try:
            return await self.undo.run(work)
        except (OSError, sqlite3.Error) as error:
            raise Conflict(f"Undo cannot use its storage in {self.undo.folder}: {error}") from None
