"""The store's own connections to PostgreSQL.

asyncpg's pool starts a task and a timer each time a connection comes back, which is much of a short job's cost.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import asyncpg

from noircode.store.contract import StoreError

FAULTS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
CONNECT_SECONDS = 10
IDLE_SECONDS = 120  # Routers forget a connection that is silent for long.


def describe(error: Exception) -> str:
    return str(error).rstrip(".") or type(error).__name__


def drop(connection: Any) -> None:
    with suppress(*FAULTS):
        connection.terminate()


class Connections:
    def __init__(self, url: str, size: int, settings: Mapping[str, str]) -> None:
        if size < 1:
            raise ValueError(f"A store needs at least one connection, not {size}.")
        self._url, self._size, self._settings = url, size, dict(settings)
        self._room = asyncio.Semaphore(size)
        self._idle: list[tuple[Any, float]] = []

    def get_max_size(self) -> int:
        return self._size

    @asynccontextmanager
    async def acquire(self) -> AsyncIterator[Any]:
        async with self._room:
            connection = self._reuse() or await self._connect()
            try:
                yield connection
            except (asyncio.CancelledError, *FAULTS):
                drop(connection)
                raise
            finally:
                self._idle.append((connection, time.time()))

    async def close(self) -> None:
        """Waits for those in use."""
        for _ in range(self._size):
            await self._room.acquire()
        while connection := self._reuse():
            with suppress(*FAULTS):
                await connection.close(timeout=CONNECT_SECONDS)
        for _ in range(self._size):
            self._room.release()

    def _reuse(self) -> Any:
        while self._idle:
            connection, since = self._idle.pop()
            if not connection.is_closed() and time.time() - since < IDLE_SECONDS:
                return connection
            drop(connection)
        return None

    async def _connect(self) -> Any:
        try:
            return await asyncpg.connect(self._url, timeout=CONNECT_SECONDS, server_settings=self._settings)
        except ValueError, IndexError, OverflowError:  # Its text can quote the URL, password and all.
            form = "postgresql://user:password@host:port/database"
            raise StoreError(f"The database URL is not valid. Write it as {form}, percent-encoded.") from None
        except FAULTS as error:
            advice = "Check the URL, and that it is running."
            raise StoreError(f"Cannot connect to PostgreSQL: {describe(error)}. {advice}") from None
