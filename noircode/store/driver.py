"""What differs between databases. Queries use `:name` parameters and the function `clock_ms()`."""

import json
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, Protocol

from noircode.store.contract import Direction

Row = Sequence[Any]

# ASCII only, so that NUL and lone surrogates are stored as escapes.
encode = json.JSONEncoder(separators=(",", ":")).encode


class Sql(Protocol):
    async def rows(self, query: str, /, **parameters: Any) -> Sequence[Row]: ...

    async def each(self, query: str, parameters: Sequence[Mapping[str, Any]]) -> None: ...

    async def announce(self, direction: Direction) -> None:
        """Wake the watchers once this transaction commits."""


type Work[T] = Callable[[Sql], Coroutine[Any, Any, T]]


class Driver(Protocol):
    """Connects and migrates on first use. Database faults surface as `StoreError`."""

    # The endings of a SELECT that locks its rows, and of one that passes over locked rows.
    lock_rows: str
    skip_locked: str

    async def transact[T](self, work: Work[T]) -> T:
        """Commit unless `work` raises. It may run on another thread, and must await nothing but its `Sql`."""

    async def read(self, query: str, /, **parameters: Any) -> Sequence[Row]: ...

    async def write(self, query: str, /, **parameters: Any) -> Sequence[Row]:
        """One statement, as a transaction of its own."""

    def watch(self, wake: Callable[[Direction], None]) -> None: ...

    async def close(self) -> None: ...
