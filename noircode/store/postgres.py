"""The PostgreSQL driver. Our tables live in a schema of their own, apart from the application's."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

from noircode.store.connections import FAULTS, Connections, describe, drop
from noircode.store.contract import Direction, StoreError
from noircode.store.driver import Row, Sql, Work
from noircode.store.migrate import check_schema_name, migrate, missing_versions
from noircode.store.wakeups import Wakeups

TRANSACTION_SECONDS = 60
SETTINGS = {
    # A process that freezes inside a transaction must not keep its conversation locked.
    "idle_in_transaction_session_timeout": "5000",
    # A queue outgrows its statistics within seconds, and a plan made while it was empty is kept.
    "enable_seqscan": "off",
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
}
_CLOCK = "CAST(floor(date_part('epoch', statement_timestamp()) * 1000) AS BIGINT)"
_PARAMETER = re.compile(r"'[^']*'|--.*|::|:([a-z_]\w*)", re.IGNORECASE)


@lru_cache(maxsize=512)
def translate(query: str) -> tuple[str, tuple[str, ...]]:
    """The query with `$1` for `:name`, and the names in order."""
    numbers: dict[str, int] = {}
    text = _PARAMETER.sub(lambda m: f"${numbers.setdefault(m[1], len(numbers) + 1)}" if m[1] else m[0], query)
    return text.replace("clock_ms()", _CLOCK), tuple(numbers)


class _Statements:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.announced: set[Direction] = set()

    async def rows(self, query: str, /, **parameters: Any) -> Sequence[Row]:
        text, names = translate(query)
        rows: Sequence[Row] = await self._connection.fetch(text, *[parameters[name] for name in names])
        return rows

    async def each(self, query: str, parameters: Sequence[Mapping[str, Any]]) -> None:
        if parameters:
            text, names = translate(query)
            await self._connection.executemany(text, [[row[name] for name in names] for row in parameters])

    async def announce(self, direction: Direction) -> None:
        self.announced.add(direction)


class PostgresDriver:
    lock_rows, skip_locked = "FOR UPDATE", "FOR UPDATE SKIP LOCKED"

    def __init__(self, source: Any, schema: str, may_migrate: bool, connections: int) -> None:
        self._schema, self._may_migrate = check_schema_name(schema), may_migrate
        settings = {**SETTINGS, "search_path": f'"{schema}"'}
        self._borrowed = not isinstance(source, str)
        self._begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
        if self._borrowed:  # The application's connections go back as they came.
            self._pool = source
            self._begin += "".join(f"; SET LOCAL {name} = {value}" for name, value in settings.items())
        else:
            settings["default_transaction_isolation"] = "read committed"
            self._pool = Connections(source, connections, settings)
        self._opening = asyncio.Lock()
        self._ready = self._closed = False
        self._wakeups = Wakeups(schema, self._connected)

    async def transact[T](self, work: Work[T]) -> T:
        async with self._connected() as connection, self._atomic(connection) as sql:
            result = await work(sql)
        self._wakeups.announce(sql.announced)
        return result

    async def read(self, query: str, /, **parameters: Any) -> Sequence[Row]:
        if self._borrowed:
            return await self.transact(lambda sql: sql.rows(query, **parameters))
        async with self._connected() as connection:
            return await _Statements(connection).rows(query, **parameters)

    write = read

    def watch(self, wake: Callable[[Direction], None]) -> None:
        # Listening takes up a connection, and must not take the only one.
        self._wakeups.watch(wake, listen=self._pool.get_max_size() > 1)

    async def close(self) -> None:
        await self._wakeups.close()
        async with self._opening:
            self._ready, self._closed = False, True
            if not self._borrowed:
                await self._pool.close()

    @asynccontextmanager
    async def _connected(self, seconds: float = TRANSACTION_SECONDS) -> AsyncIterator[Any]:
        try:
            if not self._ready:
                await self._open()
            async with self._pool.acquire() as connection:
                # A server that vanishes says nothing, and would keep us waiting for good.
                watchdog = asyncio.get_running_loop().call_later(seconds, drop, connection)
                try:
                    yield connection
                finally:
                    watchdog.cancel()
        except FAULTS as error:
            raise StoreError(f"PostgreSQL failed: {describe(error)}.") from error

    @asynccontextmanager
    async def _atomic(self, connection: Any) -> AsyncIterator[_Statements]:
        try:
            await connection.execute(self._begin)
            yield _Statements(connection)
            await connection.execute("COMMIT")
        except BaseException:
            with suppress(*FAULTS):
                await connection.execute("ROLLBACK")
            raise

    async def _open(self) -> None:
        async with self._opening:
            if self._closed:
                raise StoreError("The store is closed.")
            if not self._ready:
                async with self._pool.acquire() as connection, self._atomic(connection) as sql:
                    await self._prepare(sql)
                self._ready = True

    async def _prepare(self, sql: Sql) -> None:
        """A database that is up to date needs no right to create anything."""
        await sql.rows("SELECT pg_advisory_xact_lock(hashtext(:schema))", schema=self._schema)
        [(has_schema, has_tables)] = await sql.rows(
            """SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = :schema),
                EXISTS (SELECT FROM pg_tables WHERE schemaname = :schema AND tablename = 'noir_migrations')""",
            schema=self._schema,
        )
        missing = await missing_versions(sql) if has_tables else [1]
        if missing and not self._may_migrate:
            command = f"noircode worker migrations --schema {self._schema} --after {missing[0] - 1}"
            raise StoreError(f"The database needs migrating. Apply the SQL that `{command}` prints.")
        if not has_schema:
            await sql.rows(f'CREATE SCHEMA "{self._schema}"')
        if missing:
            await migrate(sql)
