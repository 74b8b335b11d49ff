"""The SQLite driver: one connection, one writer."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, get_args

import aiosqlite

from noircode.protocol.ids import now_ms
from noircode.store.contract import Direction, StoreError
from noircode.store.driver import Row, Work
from noircode.store.migrate import migrate

BUSY_SECONDS = 30
NETWORK_FILESYSTEMS = ("nfs", "cifs", "smb", "9p", "afs", "ceph", "lustre", "virtiofs", "fuse.sshfs")
# The system caches the file too, so a larger cache would only hold the same pages twice.
_SETTINGS = "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16000000; PRAGMA cache_size = -512"


def journal_mode(path: Path, mounts: Path = Path("/proc/self/mounts")) -> str:
    """WAL shares memory between processes, which a network disk cannot do safely."""
    kind, longest = "", -1
    with suppress(OSError):
        for line in os.fsdecode(mounts.read_bytes()).splitlines():
            _, mount, filesystem, *_ = line.split(" ")
            if len(mount) >= longest and path.is_relative_to(mount.replace("\\040", " ")):
                kind, longest = filesystem, len(mount)
    return "TRUNCATE" if kind.startswith(NETWORK_FILESYSTEMS) else "WAL"


class _Statements:
    """For the connection's own thread, where nothing has to be waited for."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.announced: set[Direction] = set()

    async def rows(self, query: str, /, **parameters: Any) -> Sequence[Row]:
        return self._database.execute(query, parameters).fetchall()

    async def each(self, query: str, parameters: Sequence[Mapping[str, Any]]) -> None:
        if parameters:
            self._database.executemany(query, parameters)

    async def announce(self, direction: Direction) -> None:
        self.announced.add(direction)


def _transact[T](database: sqlite3.Connection, work: Work[T]) -> tuple[T, set[Direction]]:
    sql = _Statements(database)
    with database:
        database.execute("BEGIN IMMEDIATE")
        try:
            work(sql).send(None)
        except StopIteration as end:
            return end.value, sql.announced
        raise RuntimeError("A transaction awaited something other than its statements.")


class _Connection(aiosqlite.Connection):
    """aiosqlite has no public way to its thread."""

    def __init__(self, path: Path) -> None:
        super().__init__(lambda: sqlite3.connect(path, isolation_level=None, timeout=BUSY_SECONDS), iter_chunk_size=64)
        self._thread.daemon = True  # or a script that leaves its store open would never exit

    async def open(self) -> None:
        try:
            await self
        except sqlite3.Error:
            await asyncio.to_thread(self._thread.join)  # It prints a traceback if it outlives the loop.
            raise

    async def transact[T](self, work: Work[T]) -> tuple[T, set[Direction]]:
        """In one trip to the thread: a trip for each statement takes longer than the commit."""
        run: Callable[..., Awaitable[tuple[T, set[Direction]]]] = self._execute
        return await run(_transact, self._conn, work)


class SqliteDriver:
    lock_rows = skip_locked = ""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in str(path):  # It would become a folder, with any password in its name.
            raise ValueError("sqlite_store takes a file's path, not a URL. For PostgreSQL, use postgres_store.")
        self._path = Path(os.path.expanduser(path))
        self._connection: _Connection | None = None
        self._lock = asyncio.Lock()
        self._closed = False
        self._watchers: list[Callable[[Direction], None]] = []

    async def transact[T](self, work: Work[T]) -> T:
        try:
            async with self._connected() as connection:
                result, announced = await connection.transact(work)
        except asyncio.CancelledError:
            self._wake(get_args(Direction))  # The commit goes on without us, ahead of any claim.
            raise
        self._wake(announced)
        return result

    async def read(self, query: str, /, **parameters: Any) -> Sequence[Row]:
        async with self._connected() as connection:
            return list(await connection.execute_fetchall(query, parameters))

    write = read

    def watch(self, wake: Callable[[Direction], None]) -> None:
        self._watchers.append(wake)

    def _wake(self, directions: Iterable[Direction]) -> None:
        for direction in directions:
            for wake in self._watchers:
                wake(direction)

    async def close(self) -> None:
        async with self._lock:
            connection, self._connection, self._closed = self._connection, None, True
            if connection:
                await connection.close()

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[_Connection]:
        async with self._lock:
            if self._closed:
                raise StoreError("The store is closed.")
            try:
                self._connection = self._connection or await self._open()
                yield self._connection
            except sqlite3.Error as error:
                raise StoreError(self._explain(error)) from error

    async def _open(self) -> _Connection:
        in_memory = str(self._path) == ":memory:"
        if not in_memory and not self._path.exists():
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch(mode=0o600)
            except OSError as error:
                raise StoreError(f"Cannot create the database {self._path}: {error.strerror}.") from error
        connection = _Connection(self._path)
        await connection.open()
        try:
            await connection.create_function("clock_ms", 0, now_ms)
            await self._choose_journal(connection)
            await connection.executescript(_SETTINGS)
            await connection.transact(migrate)
        except BaseException:
            await connection.close()
            raise
        return connection

    async def _choose_journal(self, connection: _Connection) -> None:
        """SQLite does not wait here by itself when several processes open a new file."""
        pragma = f"PRAGMA journal_mode = {journal_mode(self._path.resolve())}"
        for tries_left in reversed(range(BUSY_SECONDS * 50)):
            try:
                await connection.execute_fetchall(pragma)
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                    raise
                await asyncio.sleep(0.02)

    def _explain(self, error: sqlite3.Error) -> str:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return (
                    f"The database {self._path} is damaged ({error}) and was left as it is. "
                    "Restore a backup, try `sqlite3 FILE .recover`, or move it aside to start afresh."
                )
            case sqlite3.SQLITE_FULL:
                return f"The disk that holds {self._path} is full. Free some space."
        return f"The database {self._path} failed: {error}."
