"""Accept work, and run it on this process's worker."""

import asyncio
from collections.abc import Callable
from typing import Any

from noircode.protocol.events import EventType, new_event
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

    async def record(self, conversation: str, type: EventType, data: Json, operation: Operation | None = None) -> bool:
        """Store and publish an event from outside any turn, if `operation` succeeds."""
        events, changes = [new_event(type, conversation, **data)], Changes(conversation)
        if self.services.log.live:
            summarize(changes, events)
        if type == "session.synthetic" and (note := Transcript(blank_session(conversation, 0)).apply(events[0])):
            changes.messages[note["id"]] = encode(note)
        return await shielded(self.services.log.write(changes, events, operation or self.store.commit))

    async def accept(self, item: InboxItem, key: str) -> bool:
        """Enqueue durably, unless `key` was accepted before."""
        job = NewJob(key, item["sessionID"], dict(item), new_id("run"), self.options.queue)
        if not self.services.log.live:
            return await self.store.enqueue_inbound(job)
        data = {"inboxID": item["id"], "item": item}
        return await self.record(
            job.conversation, "session.inbox.enqueued", data, lambda c: self.store.enqueue_inbound(job, c)
        )

    async def withdraw(self, job: Job) -> bool:
        """Take back work that has not begun."""
        data = {"inboxID": job.payload["id"]}
        return await self.record(
            job.conversation,
            "session.inbox.cancelled",
            data,
            lambda c: self.store.withdraw_inbound(job.id, c),
        )

    async def decide(self, approval: Approval, decision: Json) -> bool:
        """Answer a request with `{decision, message?}` or `{answer}`, and wake its turn."""
        type: EventType
        if approval.kind == "permission":
            type, data = "permission.replied", {"requestID": approval.id, "reply": decision["decision"]}
        elif "answer" in decision:
            type, data = "form.replied", {"id": approval.id, "answer": decision["answer"]}
        else:
            type, data = "form.cancelled", {"id": approval.id}
        return await self.record(
            approval.conversation, type, data, lambda c: self.store.decide_approval(approval.id, decision, c)
        )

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
