"""The `RuntimeStore` contract and its SQL implementation."""

import os

from noircode.store.contract import Approval, Changes, Job, NewJob, RuntimeStore, StoreError, ToolStep
from noircode.store.sql import SqlStore

__all__ = [
    "Approval",
    "Changes",
    "Job",
    "NewJob",
    "RuntimeStore",
    "SqlStore",
    "StoreError",
    "ToolStep",
    "sqlite_store",
]


def sqlite_store(path: str | os.PathLike[str] = "noir.db") -> SqlStore:
    """A store in one file, which is created and migrated on first use."""
    from noircode.store.sqlite import SqliteDriver

    return SqlStore(SqliteDriver(path))
