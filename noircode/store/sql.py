"""`RuntimeStore` in SQL, over either driver."""

import json
from collections.abc import Awaitable, Callable

from noircode.protocol.messages import Json, Message
from noircode.store import records
from noircode.store.contract import DEFAULT_QUEUE, Approval, Changes, Direction, Job, NewJob, ToolStep
from noircode.store.driver import Driver, Sql, encode
from noircode.store.jobs import COLUMNS, INBOUND, JOBS, OUTBOUND, OWNED, UNFINISHED, read_job
from noircode.store.records import APPROVAL_COLUMNS, Locked

Operation = Callable[[Sql, Locked], Awaitable[object]]
_LAST_POSITION = 2**62


class _Refused(Exception):
    """Rolls the transaction back."""


class SqlStore:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    async def _write(self, changes: Changes, owner: Job | None, operation: Operation | None = None) -> bool:
        """Write the changes together with an operation, unless that or the lease fails."""

        async def write(sql: Sql) -> None:
            locked = await records.lock(sql, changes)
            if owner and not await INBOUND.hold(sql, owner, changes.progress):
                raise _Refused
            await records.write(sql, changes, locked, owner.id if owner else None)
            if operation and not await operation(sql, locked):
                raise _Refused

        try:
            await self.driver.transact(write)
        except _Refused:
            return False
        return True

    async def enqueue_inbound(self, job: NewJob, changes: Changes | None = None) -> bool:
        changes = changes or Changes(job.conversation)
        return await self._write(changes, None, lambda sql, held: INBOUND.insert(sql, job, next(held.positions)))

    async def claim_inbound(
        self, worker_id: str, lease_ms: int, queue: str = DEFAULT_QUEUE, now: int | None = None
    ) -> Job | None:
        return await INBOUND.claim(self.driver, worker_id, lease_ms, queue, now)

    async def renew_inbound(self, job: Job, lease_ms: int) -> bool:
        return await INBOUND.renew(self.driver, job, lease_ms)

    async def complete_inbound(self, job: Job, changes: Changes | None = None, error: str | None = None) -> bool:
        changes = changes or Changes(job.conversation)

        async def complete(sql: Sql, _: Locked) -> bool:
            owned = await INBOUND.complete(sql, job, changes.progress, error)
            if owned and error is None:
                await sql.rows("DELETE FROM tool_steps WHERE job_id = :id", id=job.id)
            elif owned:  # A dead job keeps its checkpoints, in case it is tried again.
                await records.save_steps(sql, job.id, changes.steps)
            return owned

        return await self._write(changes, None, complete)

    async def retry_inbound(self, job: Job, delay_ms: int, error: str, changes: Changes | None = None) -> bool:
        changes = changes or Changes(job.conversation)
        return await self._write(changes, job, lambda sql, _: INBOUND.retry(sql, job, delay_ms, error))

    async def park_inbound(self, job: Job, wait_ms: int | None = None, changes: Changes | None = None) -> bool:
        changes = changes or Changes(job.conversation)
        return await self._write(changes, job, lambda sql, _: INBOUND.park(sql, job, wait_ms))

    async def wake_inbound(self, conversation: str, interrupt: str | None = None) -> Job | None:
        async def wake(sql: Sql) -> Job | None:
            await sql.rows("UPDATE conversations SET last_seq = last_seq WHERE id = :id", id=conversation)
            return await INBOUND.wake(sql, conversation, interrupt)

        return await self.driver.transact(wake)

    async def withdraw_inbound(self, job_id: str, changes: Changes, owner: Job | None = None) -> bool:
        return await self._write(changes, owner, lambda sql, _: INBOUND.withdraw(sql, job_id, changes.conversation))

    async def unfinished_inbound(self, conversation: str) -> list[Job]:
        query = f"SELECT {COLUMNS} FROM inbound_jobs WHERE conversation = :id AND {UNFINISHED} ORDER BY position"
        return [read_job(row) for row in await self.driver.read(query, id=conversation)]

    async def commit(self, changes: Changes, owner: Job | None = None) -> bool:
        return await self._write(changes, owner)

    async def load_conversation(self, conversation: str) -> Json | None:
        query = "SELECT data FROM conversations WHERE id = :id AND data IS NOT NULL"
        rows = await self.driver.read(query, id=conversation)
        return json.loads(rows[0][0]) if rows else None

    async def load_messages(self, conversation: str, limit: int, before: str | None = None) -> list[Message]:
        rows = await self.driver.read(
            f"""SELECT data FROM messages WHERE conversation = :conversation AND position < COALESCE(
                (SELECT position FROM messages WHERE conversation = :conversation AND id = :before),
                {_LAST_POSITION if before is None else 0})
            ORDER BY position DESC LIMIT :limit""",
            conversation=conversation,
            before=before,
            limit=limit,
        )
        return [json.loads(data) for (data,) in reversed(rows)]

    async def save_tool_step(self, job: Job, step: ToolStep) -> ToolStep | None:
        stored = await self.driver.write(
            f"""INSERT INTO tool_steps
            SELECT id, :key, :done, :output FROM inbound_jobs WHERE {OWNED} {self.driver.lock_rows}
            {records.FIRST_RESULT_STAYS} RETURNING key, done, output""",
            **records.step_values(job.id, step),
            worker_id=job.worker_id,
            epoch=job.epoch,
        )
        return records.read_step(stored[0]) if stored else None

    async def load_tool_steps(self, job_id: str) -> list[ToolStep]:
        rows = await self.driver.read("SELECT key, done, output FROM tool_steps WHERE job_id = :id", id=job_id)
        return [records.read_step(row) for row in rows]

    async def load_approvals(self, job_id: str) -> list[Approval]:
        query = f"SELECT {APPROVAL_COLUMNS} FROM approvals WHERE job_id = :id ORDER BY position"
        return [records.read_approval(row) for row in await self.driver.read(query, id=job_id)]

    async def get_approval(self, approval_id: str) -> Approval | None:
        rows = await self.driver.read(f"SELECT {APPROVAL_COLUMNS} FROM approvals WHERE id = :id", id=approval_id)
        return records.read_approval(rows[0]) if rows else None

    async def pending_approvals(self, queue: str = DEFAULT_QUEUE) -> list[Approval]:
        query = f"""SELECT {APPROVAL_COLUMNS} FROM approvals WHERE status = 'pending' AND job_id IN (
            SELECT id FROM inbound_jobs WHERE {UNFINISHED} AND queue = :queue) ORDER BY conversation, position"""
        approvals = map(records.read_approval, await self.driver.read(query, queue=queue))
        return [approval for approval in approvals if approval.status == "pending"]

    async def decide_approval(self, approval_id: str, decision: Json, changes: Changes | None = None) -> bool:
        approval = await self.get_approval(approval_id)
        if approval is None:
            return False

        async def decide(sql: Sql, _: Locked) -> object:
            return await sql.rows(
                """UPDATE approvals SET status = 'decided', decision = :decision
                WHERE id = :id AND status = 'pending' AND (expires_at IS NULL OR expires_at > clock_ms())
                RETURNING id""",
                id=approval_id,
                decision=encode(decision),
            ) and await INBOUND.wake(sql, approval.conversation, None)

        return await self._write(changes or Changes(approval.conversation), None, decide)

    async def claim_outbound(
        self, worker_id: str, lease_ms: int, queue: str = DEFAULT_QUEUE, now: int | None = None
    ) -> Job | None:
        return await OUTBOUND.claim(self.driver, worker_id, lease_ms, queue, now)

    async def renew_outbound(self, job: Job, lease_ms: int) -> bool:
        return await OUTBOUND.renew(self.driver, job, lease_ms)

    async def complete_outbound(self, job: Job, error: str | None = None) -> bool:
        changes = Changes(job.conversation)
        return await self._write(changes, None, lambda sql, _: OUTBOUND.complete(sql, job, None, error))

    async def retry_outbound(self, job: Job, delay_ms: int, error: str) -> bool:
        changes = Changes(job.conversation)
        return await self._write(changes, None, lambda sql, _: OUTBOUND.retry(sql, job, delay_ms, error))

    async def dead_jobs(self, direction: Direction, queue: str = DEFAULT_QUEUE, limit: int = 100) -> list[Job]:
        query = f"""SELECT {COLUMNS} FROM {JOBS[direction].table} WHERE queue = :queue AND status = 'dead'
            ORDER BY finished_at DESC LIMIT :limit"""
        return [read_job(row) for row in await self.driver.read(query, queue=queue, limit=limit)]

    async def revive_job(self, direction: Direction, job_id: str) -> bool:
        jobs = JOBS[direction]
        found = await self.driver.read(f"SELECT {COLUMNS} FROM {jobs.table} WHERE id = :id", id=job_id)
        if not found:
            return False
        job = read_job(found[0])
        changes = Changes(job.conversation)
        return await self._write(changes, None, lambda sql, held: jobs.revive(sql, job, next(held.positions)))

    def watch(self, wake: Callable[[Direction], None]) -> None:
        self.driver.watch(wake)

    async def close(self) -> None:
        await self.driver.close()
