"""Wake the workers of every process on one PostgreSQL database, by LISTEN and NOTIFY.

NOTIFY inside a transaction makes all commits take turns, so it follows the commit and bursts merge.
One that is lost costs a poll interval and nothing else.
"""

import asyncio
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from noircode.store.connections import drop
from noircode.store.contract import DIRECTIONS, Direction, StoreError

MERGE_SECONDS, RECONNECT_SECONDS = 0.02, 0.5
LISTEN_SECONDS = 120  # on one connection: an idle one can die without a word


class Wakeups:
    def __init__(self, channel: str, connect: Callable[..., AbstractAsyncContextManager[Any]]) -> None:
        self._channel, self._connect = channel, connect
        self._me = os.urandom(6).hex()
        self._watchers: list[Callable[[Direction], None]] = []
        self._unsent: set[Direction] = set()
        self._sending: asyncio.Task[None] | None = None
        self._listening: asyncio.Task[None] | None = None

    def watch(self, wake: Callable[[Direction], None], listen: bool) -> None:
        self._watchers.append(wake)
        if listen and not self._listening:
            self._listening = asyncio.create_task(self._keep_listening())

    def announce(self, directions: set[Direction]) -> None:
        self._wake(directions)
        self._unsent |= directions
        if self._unsent and (self._sending is None or self._sending.done()):
            self._sending = asyncio.create_task(self._send())

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        await asyncio.gather(*filter(None, (self._listening, self._sending)), return_exceptions=True)

    def _wake(self, directions: Iterable[Direction]) -> None:
        for direction in directions:
            for wake in self._watchers:
                wake(direction)

    async def _send(self) -> None:
        while self._unsent:
            note, self._unsent = " ".join((self._me, *self._unsent)), set()
            with suppress(StoreError):
                async with self._connect() as connection:
                    await connection.execute("SELECT pg_notify($1, $2)", self._channel, note)
            await asyncio.sleep(MERGE_SECONDS)

    def _hear(self, connection: object, pid: int, channel: str, note: str) -> None:
        if not note.startswith(self._me):
            self._wake(direction for direction in DIRECTIONS if direction in note)

    async def _keep_listening(self) -> None:
        while True:
            with suppress(StoreError):
                async with self._connect(LISTEN_SECONDS) as connection:
                    await self._listen(connection)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self, connection: Any) -> None:
        lost = asyncio.Event()
        connection.add_termination_listener(lambda _: lost.set())
        try:
            await connection.add_listener(self._channel, self._hear)
            self._wake(DIRECTIONS)  # for whatever was announced while nobody listened
            await lost.wait()
        finally:
            drop(connection)  # rather than hand the pool a connection that listens
