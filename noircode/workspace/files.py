"""Read one file without hanging, and replace one without harming what surrounds its content."""

import asyncio
import errno
import hashlib
import os
import stat
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from weakref import WeakValueDictionary
lazy import shutil

MAX_FILE_BYTES = 16 << 20  # of a file that is loaded whole

_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


@asynccontextmanager
async def locked(*paths: Path) -> AsyncIterator[None]:
    """Be this process's only writer of some real paths."""
    async with AsyncExitStack() as stack:
        for path in sorted(set(paths)):
            await stack.enter_async_context(_locks.setdefault(path, asyncio.Lock()))
        yield


def real_path(path: Path) -> Path:
    """With every symlink followed, as far as the path exists."""
    return Path(os.path.realpath(path))


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()[:32]


def open_regular(path: Path) -> BinaryIO:
    """Open for reading. Pipes and devices are refused unopened, since they may wait or never end."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, "It is a folder", str(path))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "It is a pipe, socket or device, not a file", str(path))
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")


def read_file(path: Path, limit: int | None = None) -> bytes | None:
    """The content, or None if there is no such file."""
    try:
        with open_regular(path) as file:
            if limit is not None and os.fstat(file.fileno()).st_size > limit:
                raise OSError(errno.EFBIG, f"It is larger than {limit >> 20} MB", str(path))
            return file.read()
    except FileNotFoundError:
        return None


def draft_name(path: Path) -> Path:
    return path.with_name(f".noircode-{os.urandom(6).hex()}.tmp")


def write_draft(draft: Path, data: bytes, like: Path, mode: int | None = None) -> bool:
    """Durably write a new file with the owner, mode and attributes of `like`, if that exists.

    Returns whether the owner could be kept.
    """
    original = like.stat() if like.exists() else None
    fresh = 0o666 if original is None and mode is None else 0o600
    owned = True
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, fresh), "wb") as file:
        file.write(data)
        file.flush()
        if original:
            made = os.fstat(file.fileno())
            if (made.st_uid, made.st_gid) != (original.st_uid, original.st_gid):
                try:
                    os.fchown(file.fileno(), original.st_uid, original.st_gid)
                except OSError:
                    owned = False
            with suppress(PermissionError):  # some file systems have no modes
                shutil.copystat(like, draft)
            os.utime(file.fileno())
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    return owned


def write_in_place(path: Path, data: bytes) -> None:
    """Overwrite first and cut after, so that a torn write is a head of the new and a tail of the old."""
    with open(path, "r+b") as file:
        file.write(data)
        file.flush()
        file.truncate()
        os.fsync(file.fileno())


def replace_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace or create what `path` leads to, by rename. Hard links need `journal.apply_changes`."""
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_name(path)
    try:
        write_draft(draft, data, path, mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
