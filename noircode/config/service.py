"""The record and the lock by which clients find the one background server."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from noircode.config.paths import data_folder, service_file
from noircode.config.private import private_folder

# Python's own allocator, and glibc's arenas for threads, keep what heavy work took. These can give it back.
ALLOCATOR = {"PYTHONMALLOC": "malloc", "MALLOC_ARENA_MAX": "1"}
SERVICE_LOCK = "service.lock"  # It holds a copy of the record.


class Service(NamedTuple):
    url: str
    pid: int
    version: str
    password: str


@contextmanager
def lock_file(name: str) -> Iterator[int]:
    """A lock taken on this descriptor ends with the block, or with the process.

    Locks lie beside the database that they guard, where no clean-up of caches and state removes them.
    """
    descriptor = os.open(private_folder(data_folder()) / name, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def service_alive() -> bool:
    with lock_file(SERVICE_LOCK) as descriptor:
        return not try_lock(descriptor, fcntl.LOCK_SH)


def running_service() -> Service | None:
    """A dead server's record does not count: its port may be someone else's by now."""
    for path in (service_file(), data_folder() / SERVICE_LOCK):
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            record = json.loads(path.read_bytes())
            return Service(*(record[field] for field in Service._fields)) if service_alive() else None
    return None
