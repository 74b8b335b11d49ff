"""The NoirCode server's queries across conversations. The runtime needs none of them."""

import json
from collections.abc import AsyncIterator, Sequence

from noircode.protocol.messages import Message
from noircode.protocol.sessions import Session
from noircode.store import records
from noircode.store.contract import Changes, Job
from noircode.store.driver import Driver, Row, Sql
from noircode.store.jobs import COLUMNS, UNFINISHED, read_job

PAGE = 500


class Catalog:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    async def sessions(
        self, directory: str | None = None, after: tuple[int, str] | None = None, newest_first: bool = True
    ) -> AsyncIterator[Session]:
        """In order of their last change, from past the `(updated, id)` given."""
        order, beyond = ("DESC", "<") if newest_first else ("ASC", ">")
        updated, id = after or (2**62 if newest_first else -1, "")
        where = "directory IS NOT NULL" if directory is None else "directory = :directory"
        query = f"""SELECT data, updated_at, id FROM conversations
            WHERE {where} AND (updated_at, id) {beyond} (:updated, :id)
            ORDER BY updated_at {order}, id {order} LIMIT 100"""
        while rows := await self._driver.read(query, directory=directory, updated=updated, id=id):
            for row in rows:
                yield json.loads(row[0])
            _, updated, id = rows[-1]

    async def family(self, session_id: str) -> list[str]:
        """The session and all below it, parents first."""
        rows = await self._driver.read(
            """WITH RECURSIVE family (id) AS (
                SELECT CAST(:id AS TEXT) UNION SELECT c.id FROM conversations c JOIN family ON c.parent = family.id)
            SELECT id FROM family""",
            id=session_id,
        )
        return [id for (id,) in rows]

    async def messages(self, session_id: str, after: str | None = None) -> AsyncIterator[Message]:
        """Oldest first."""
        position = -1
        if after is not None:
            query = "SELECT position FROM messages WHERE conversation = :session AND id = :id"
            [(position,)] = await self._driver.read(query, session=session_id, id=after) or [(2**62,)]
        query = f"""SELECT data, position FROM messages WHERE conversation = :session AND position > :position
            ORDER BY position LIMIT {PAGE}"""
        while rows := await self._driver.read(query, session=session_id, position=position):
            for row in rows:
                yield json.loads(row[0])
            position = rows[-1][1]

    async def message(self, session_id: str, message_id: str) -> Message | None:
        query = "SELECT data FROM messages WHERE conversation = :session AND id = :id"
        rows = await self._driver.read(query, session=session_id, id=message_id)
        return json.loads(rows[0][0]) if rows else None

    async def last_event(self, stream: str) -> int:
        query = "SELECT COALESCE(MAX(number), 0) FROM events WHERE stream = :stream"
        return int((await self._driver.read(query, stream=stream))[0][0])

    async def events(self, stream: str, after: int, through: int) -> Sequence[Row]:
        """One page of (number, conversation, JSON text)."""
        return await self._driver.read(
            f"""SELECT number, conversation, data FROM events
            WHERE stream = :stream AND number > :after AND number <= :through ORDER BY number LIMIT {PAGE}""",
            stream=stream,
            after=after,
            through=through,
        )

    async def has_job(self, job_id: str) -> bool:
        return bool(await self._driver.read("SELECT 1 FROM inbound_jobs WHERE id = :id", id=job_id))

    async def unfinished_jobs(self) -> list[Job]:
        query = f"SELECT {COLUMNS} FROM inbound_jobs WHERE {UNFINISHED} ORDER BY conversation, position"
        return [read_job(row) for row in await self._driver.read(query)]

    async def take_over(self, job: Job, queue: str, interrupt: str | None) -> None:
        """Move a dead server's job to `queue`. A lease that it held ends at once."""

        async def move(sql: Sql) -> None:
            await sql.rows(
                f"""UPDATE inbound_jobs SET queue = :queue, interrupted = COALESCE(interrupted, :interrupt),
                    due_at = CASE WHEN status = 'running' THEN clock_ms() ELSE due_at END
                WHERE id = :id AND {UNFINISHED}""",
                id=job.id,
                queue=queue,
                interrupt=interrupt,
            )
            await sql.announce("inbound")

        await self._driver.transact(move)

    async def delete(self, changes: Changes) -> bool:
        """Remove every record of a conversation, leaving only the events in `changes`."""
        jobs = "SELECT id FROM inbound_jobs WHERE conversation = :id"

        async def remove(sql: Sql) -> None:
            locked = await records.lock(sql, changes)
            for table in ("tool_steps", "approvals"):
                await sql.rows(f"DELETE FROM {table} WHERE job_id IN ({jobs})", id=changes.conversation)
            for table in ("messages", "events", "inbound_jobs", "outbound_jobs"):
                await sql.rows(f"DELETE FROM {table} WHERE conversation = :id", id=changes.conversation)
            await records.write(sql, changes, locked, None)
            await sql.rows("DELETE FROM conversations WHERE id = :id", id=changes.conversation)

        await self._driver.transact(remove)
        return True
