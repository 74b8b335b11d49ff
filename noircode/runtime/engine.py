"""Accept work, and run it on this process's worker."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from noircode.protocol.events import Event, new_event
from noircode.protocol.ids import new_id
from noircode.protocol.messages import Json
from noircode.protocol.sessions import InboxItem
from noircode.protocol.summary import blank_session
from noircode.protocol.transcript import Transcript
from noircode.runtime.execution import Execution, Handler
from noircode.runtime.log import Operation, shielded, summarize
from noircode.runtime.turn import Services
from noircode.runtime.worker import Worker, WorkerOptions
from noircode.store.contract import Approval, Changes, Direction, Job, NewJob
from noircode.store.driver import encode

__all__ = ["Engine", "WorkerOptions"]


class Engine:
    def __init__(self, services: Services, handler: Handler, options: WorkerOptions) -> None:
        self.services, self.store, self.options = services, services.store, options
        self.after_job: list[Callable[[Job], Any]] = []  # told when a job leaves this worker, however it ended
        self._handler = handler
        self._executions: dict[str, Execution] = {}
        self._worker = Worker(
            lambda: self.store.claim_inbound(options.id, options.lease_ms, options.queue),
            lambda job: self.store.renew_inbound(job, options.lease_ms),
            self._execute,
            lease_ms=options.lease_ms,
            poll_ms=options.poll_ms,
            concurrency=options.concurrency,
        )

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def start(self) -> None:
        self.store.watch(self._wake)
        self._worker.start()

    async def stop(self, grace_ms: int = 0) -> None:
        await self._worker.stop(grace_ms)

    async def record(self, conversation: str, events: Sequence[Event], operation: Operation) -> bool:
        """Store and publish events from outside any turn, in one commit, if `operation` succeeds."""
        changes = Changes(conversation)
        if self.services.log.live:
            summarize(changes, events)
        for event in events:
            if event["type"] == "session.revert.committed":
                changes.drop_from = event["data"]["to"]
            elif event["type"] == "session.synthetic":
                note = Transcript(blank_session(conversation, 0)).apply(event)
                assert note
                changes.messages[note["id"]] = encode(note)
        return await shielded(self.services.log.write(changes, events, operation))

    async def accept(self, item: InboxItem, key: str) -> bool:
        """Enqueue durably, unless `key` was accepted before."""
        job = NewJob(key, item["sessionID"], dict(item), new_id("run"), self.options.queue)
        if not self.services.log.live:
            return await self.store.enqueue_inbound(job)
        event = new_event("session.inbox.enqueued", job.conversation, inboxID=item["id"], item=item)
        return await self.record(job.conversation, [event], partial(self.store.enqueue_inbound, job))

    async def withdraw(self, job: Job) -> bool:
        """Take back work that has not begun."""
        event = new_event("session.inbox.cancelled", job.conversation, inboxID=job.payload["id"])
        return await self.record(job.conversation, [event], partial(self.store.withdraw_inbound, job.id))

    async def decide(self, approval: Approval, decision: Json) -> bool:
        """Answer a request with `{decision, message?}` or `{answer}`, and wake its turn."""
        id, conversation = approval.id, approval.conversation
        if approval.kind == "permission":
            event = new_event("permission.replied", conversation, requestID=id, reply=decision["decision"])
        elif "answer" in decision:
            event = new_event("form.replied", conversation, id=id, answer=decision["answer"])
        else:
            event = new_event("form.cancelled", conversation, id=id)
        return await self.record(conversation, [event], partial(self.store.decide_approval, id, decision))

    async def interrupt(self, conversation: str, reason: str = "user") -> bool:
        """Stop the conversation's current turn, whether it is running, parked or yet to be claimed."""
        job = await self.store.wake_inbound(conversation, reason)
        if job and (execution := self._executions.get(job.id)):
            execution.interrupt(reason)
        return job is not None

    def _wake(self, direction: Direction) -> None:
        if direction == "inbound":
            self._worker.wake()

    async def _execute(self, job: Job) -> None:
        execution = self._executions[job.id] = Execution(self.services, job, self._handler)
        try:
            if due_ms := await execution.run():
                self._worker.wake(due_ms)
        finally:
            if self._executions.get(job.id) is execution:
                del self._executions[job.id]
            for listener in self.after_job:
                asyncio.get_running_loop().call_soon(listener, job)
