"""Where a mirror lies on disk: contents appended to one file, and an index saved now and then."""

import fcntl
import hashlib
import marshal
import os
import time
import zlib
from contextlib import suppress
from typing import Any
lazy import shutil

from noircode.workspace.snapshots.state import MB, Uncaptured

VERSION = 1
KEPT_BYTES = 4096 * MB
KEPT_SECONDS = 14 * 86400


class Pack:
    """A cache: losing it costs a new copy of the project, and no history."""

    def __init__(self, folder: str, lock: int) -> None:
        self.folder, self.lock = folder, lock
        self.index_path = os.path.join(folder, "index")
        descriptor = os.open(os.path.join(folder, "pack"), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self.file = os.fdopen(descriptor, "ab", buffering=MB // 4)
        self.size = 0

    @classmethod
    def claim(cls, mirrors: str, root: str) -> Pack:
        """Lock the project's pack, or a spare one while another process has that."""
        name = hashlib.sha256(os.fsencode(root)).hexdigest()[:24]
        attempt = 0
        while True:
            folder = os.path.join(mirrors, f"{name}-{max(0, attempt - 50)}")
            os.makedirs(folder, 0o700, exist_ok=True)
            if (lock := _lock(folder)) is not None:
                os.utime(folder)
                return cls(folder, lock)
            attempt += 1
            time.sleep(0.01)  # its last holder may be on the way out

    def load(self) -> Any:
        """The saved index, or None. What was appended after it is cut off."""
        index, self.size = None, 0
        with suppress(OSError, zlib.error, EOFError, ValueError), open(self.index_path, "rb") as file:
            version, size, saved = marshal.loads(zlib.decompress(file.read()))
            if version == VERSION and size <= os.fstat(self.file.fileno()).st_size:
                index, self.size = saved, size
        if index is None:
            self.clear()
        self.file.truncate(self.size)
        return index

    def save(self, index: Any) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())
        with open(f"{self.index_path}.new", "wb") as file:
            file.write(zlib.compress(marshal.dumps((VERSION, self.size, index)), 1))
        os.replace(file.name, self.index_path)

    def clear(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.index_path)
        self.size = self.file.truncate(0)

    def append(self, content: bytes) -> int:
        self.size += self.file.write(content)
        return self.size - len(content)

    def read(self, offset: int, size: int, checksum: int) -> bytes:
        self.file.flush()
        content = os.pread(self.file.fileno(), size, offset)
        if zlib.crc32(content) != checksum:
            raise Uncaptured("its saved copy is damaged")
        return content

    def close(self) -> None:
        self.file.close()
        os.close(self.lock)


def sweep_packs(mirrors: str, kept_bytes: int = KEPT_BYTES) -> None:
    """Remove the packs not in use that are old, half made, or least recently used past the cap."""
    total = 0
    with suppress(FileNotFoundError):
        for folder in sorted(os.scandir(mirrors), key=lambda folder: -folder.stat().st_mtime):
            if not folder.is_dir() or (lock := _lock(folder.path)) is None:
                continue
            sizes = {file.name: file.stat().st_size for file in os.scandir(folder)}
            old = time.time() - folder.stat().st_mtime > KEPT_SECONDS
            if old or "index" not in sizes or "index.new" in sizes or total + sum(sizes.values()) > kept_bytes:
                shutil.rmtree(folder, ignore_errors=True)
            else:
                total += sum(sizes.values())
            os.close(lock)


def _lock(folder: str) -> int | None:
    """The system drops the lock with its process, so none is ever stale."""
    with suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), os.stat(folder)):
                return descriptor
        os.close(descriptor)
    return None
