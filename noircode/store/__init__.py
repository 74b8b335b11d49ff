"""The `RuntimeStore` contract and its SQL implementation."""

import os
from typing import TYPE_CHECKING, Any

from noircode.store.contract import Approval, Changes, Job, NewJob, RuntimeStore, StoreError, ToolStep
from noircode.store.migrate import DEFAULT_SCHEMA, postgres_migrations
from noircode.store.sql import SqlStore
lazy from noircode.store.postgres import PostgresDriver
lazy from noircode.store.sqlite import SqliteDriver

if TYPE_CHECKING:
    from asyncpg import Pool

__all__ = [
    "Approval",
    "Changes",
    "Job",
    "NewJob",
    "RuntimeStore",
    "SqlStore",
    "StoreError",
    "ToolStep",
    "postgres_migrations",
    "postgres_store",
    "sqlite_store",
]


def sqlite_store(path: str | os.PathLike[str] = "noir.db") -> SqlStore:
    """A store in one file, which is created and migrated on first use."""
    return SqlStore(SqliteDriver(path))


def postgres_store(
    source: str | Pool[Any], *, schema: str = DEFAULT_SCHEMA, migrate: bool = True, connections: int = 10
) -> SqlStore:
    """A store in PostgreSQL, from a URL or from an asyncpg pool that stays the application's to close."""
    if not (source and (isinstance(source, str) or hasattr(source, "acquire"))):
        raise ValueError("postgres_store takes a postgresql:// URL or an asyncpg pool.")
    try:
        return SqlStore(PostgresDriver(source, schema, migrate, connections))
    except ModuleNotFoundError:
        raise StoreError("PostgreSQL needs asyncpg. Install NoirCode with its `postgres` extra.") from None
