"""A leased queue that is serial within each conversation. Inbound and outbound jobs are one each.

Callers hold the conversation's lock, except to claim or renew.
"""

import json
from collections.abc import Awaitable, Callable, Sequence

from noircode.protocol.messages import Json
from noircode.store.contract import Direction, Job, NewJob
from noircode.store.driver import Driver, Row, Sql, encode

Run = Callable[..., Awaitable[Sequence[Row]]]
COLUMNS = (
    "payload, progress, id, conversation, execution_id, queue, status, attempts, worker_id, epoch, "
    "interrupted, error, active_at"
)
UNFINISHED = "finished_at IS NULL"
OWNED = "id = :id AND worker_id = :worker_id AND epoch = :epoch AND status = 'running'"
_PLAIN_COLUMNS = COLUMNS.split(", ")[2:]


def read_job(row: Row) -> Job:
    payload, progress, *plain = row
    fields = dict(zip(_PLAIN_COLUMNS, plain, strict=True))
    return Job(payload=json.loads(payload), progress=json.loads(progress), **fields)


def _storable(error: str | None) -> str | None:
    return error and error.replace("\0", "").encode(errors="replace").decode()


class Jobs:
    def __init__(self, direction: Direction) -> None:
        self.direction: Direction = direction
        self.table = f"{direction}_jobs"
        self._head = (
            f"SELECT id FROM {self.table} WHERE conversation = :conversation AND {UNFINISHED} ORDER BY position LIMIT 1"
        )

    async def insert(self, sql: Sql, job: NewJob, position: int) -> bool:
        inserted = await sql.rows(
            f"""INSERT INTO {self.table} (id, conversation, position, queue, execution_id, payload, active_at, due_at)
            VALUES (:id, :conversation, :position, :queue, :execution_id, :payload, clock_ms(),
                CASE WHEN ({self._head}) IS NULL THEN clock_ms() END)
            ON CONFLICT (id) DO NOTHING RETURNING due_at""",
            **vars(job) | {"payload": encode(job.payload), "position": position},
        )
        if inserted and inserted[0][0] is not None:
            await sql.announce(self.direction)
        return bool(inserted)

    async def claim(self, driver: Driver, worker_id: str, lease_ms: int, queue: str, now: int | None) -> Job | None:
        claimed = await driver.write(
            f"""UPDATE {self.table}
            SET status = 'running', worker_id = :worker_id, epoch = epoch + 1, attempts = attempts + 1,
                woken = 0, due_at = COALESCE(:now, clock_ms()) + :lease_ms
            WHERE id = (
                SELECT id FROM {self.table}
                WHERE queue = :queue AND due_at <= (SELECT COALESCE(:now, clock_ms()))
                ORDER BY due_at LIMIT 1 {driver.skip_locked})
            RETURNING {COLUMNS}""",
            worker_id=worker_id,
            lease_ms=lease_ms,
            queue=queue,
            now=now,
        )
        return read_job(claimed[0]) if claimed else None

    async def _as_owner(
        self, run: Run, job: Job, progress: Json | None, *assignments: str, returning: str = "id", **parameters: object
    ) -> Sequence[Row]:
        changed = ", ".join(("active_at = clock_ms()", "progress = COALESCE(:progress, progress)", *assignments))
        query = f"UPDATE {self.table} SET {changed} WHERE {OWNED} RETURNING {returning}"
        noted = None if progress is None else encode(progress)
        return await run(query, id=job.id, worker_id=job.worker_id, epoch=job.epoch, progress=noted, **parameters)

    async def hold(self, sql: Sql, job: Job, progress: Json | None) -> bool:
        """Check the lease, and keep it from being taken until the transaction ends."""
        return bool(await self._as_owner(sql.rows, job, progress))

    async def renew(self, driver: Driver, job: Job, lease_ms: int) -> bool:
        assignment = "due_at = clock_ms() + :lease_ms"
        return bool(await self._as_owner(driver.write, job, None, assignment, lease_ms=lease_ms))

    async def retry(self, sql: Sql, job: Job, delay_ms: int, error: str) -> bool:
        due = "clock_ms() + CASE WHEN interrupted IS NULL THEN CAST(:delay_ms AS BIGINT) ELSE 0 END"
        assignments = f"status = 'pending', error = :error, due_at = {due}"
        await sql.announce(self.direction)
        return bool(await self._as_owner(sql.rows, job, None, assignments, delay_ms=delay_ms, error=_storable(error)))

    async def park(self, sql: Sql, job: Job, wait_ms: int | None) -> bool:
        assignments = """status = 'parked', attempts = attempts - 1, due_at = (
            SELECT MIN(deadline) FROM (
                SELECT clock_ms() + CAST(:wait_ms AS BIGINT) AS deadline
                UNION ALL SELECT expires_at FROM approvals WHERE job_id = :id AND status = 'pending'
            ) AS deadlines)"""
        if not await self._as_owner(sql.rows, job, None, assignments, wait_ms=wait_ms):
            return False
        await sql.rows(f"UPDATE {self.table} SET due_at = clock_ms() WHERE id = :id AND woken = 1", id=job.id)
        await sql.announce(self.direction)
        return True

    async def wake(self, sql: Sql, conversation: str, interrupt: str | None) -> Job | None:
        woken = await sql.rows(
            f"""UPDATE {self.table}
            SET woken = 1, interrupted = COALESCE(interrupted, :interrupt), active_at = clock_ms(),
                due_at = CASE WHEN status = 'running' THEN due_at ELSE clock_ms() END
            WHERE id = ({self._head}) RETURNING {COLUMNS}""",
            conversation=conversation,
            interrupt=interrupt,
        )
        await sql.announce(self.direction)
        return read_job(woken[0]) if woken else None

    async def complete(self, sql: Sql, job: Job, progress: Json | None, error: str | None) -> bool:
        assignments = "status = :status, error = :error, due_at = NULL, finished_at = clock_ms()"
        status = "done" if error is None else "dead"
        following = f"""(SELECT id FROM {self.table} WHERE conversation = :conversation AND {UNFINISHED} AND id <> :id
            ORDER BY position LIMIT 1)"""
        values = {"status": status, "error": _storable(error), "conversation": job.conversation}
        owned = await self._as_owner(sql.rows, job, progress, assignments, returning=following, **values)
        if owned and owned[0][0] is not None:
            await self.promote(sql, job.conversation)
        return bool(owned)

    async def withdraw(self, sql: Sql, job_id: str, conversation: str) -> bool:
        withdrawn = await sql.rows(
            f"""UPDATE {self.table} SET status = 'done', due_at = NULL, finished_at = clock_ms()
            WHERE id = :id AND conversation = :conversation AND status = 'pending' AND epoch = 0 RETURNING id""",
            id=job_id,
            conversation=conversation,
        )
        await self.promote(sql, conversation)
        return bool(withdrawn)

    async def revive(self, sql: Sql, job: Job, position: int) -> bool:
        revived = await sql.rows(
            f"""UPDATE {self.table}
            SET status = 'pending', position = :position, attempts = 0, progress = :progress, interrupted = NULL,
                finished_at = NULL
            WHERE id = :id AND status = 'dead' RETURNING id""",
            id=job.id,
            position=position,
            progress=encode({"revived": True}),
        )
        await self.promote(sql, job.conversation)
        return bool(revived)

    async def promote(self, sql: Sql, conversation: str) -> None:
        """Make the conversation's oldest unfinished job due, if it was only waiting for its turn."""
        if await sql.rows(
            f"""UPDATE {self.table} SET due_at = clock_ms(), active_at = clock_ms()
            WHERE id = ({self._head}) AND status = 'pending' AND due_at IS NULL RETURNING id""",
            conversation=conversation,
        ):
            await sql.announce(self.direction)


INBOUND, OUTBOUND = Jobs("inbound"), Jobs("outbound")
JOBS = {jobs.direction: jobs for jobs in (INBOUND, OUTBOUND)}
