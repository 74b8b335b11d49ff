"""Ask the system which paths changed, so that a look costs what changed and not the size of the tree."""

import ctypes
import errno
import os
import struct
import sys
import time
from contextlib import suppress

lazy from watchfiles._rust_notify import RustNotify

from noircode.workspace.snapshots.birth import libc

# Edits made on another host raise no events here.
_REMOTE = ("nfs", "cifs", "smb", "9p", "fuse", "virtiofs", "vboxsf", "drvfs", "ceph", "afs", "lustre", "prl_fs")


class Watcher:
    """The base watches nothing, so every look is a scan."""

    alive = False

    def add(self, folder: str) -> None:
        """Watch a folder that is about to be listed."""

    def drain(self) -> set[str] | None:
        """The paths changed since the last drain, up to this moment. None if some may be missing."""
        return None

    def close(self) -> None:
        self.alive = False


class Inotify(Watcher):
    """Linux queues an event before the call that caused it returns, and says when it drops any.

    So one read, with no waiting, is complete. watchfiles hides overflows and watches ignored folders.
    """

    # MODIFY, ATTRIB, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF, MOVE_SELF,
    # and ONLYDIR, DONT_FOLLOW, EXCL_UNLINK.
    MASK = 0xFCE | 0x7000000
    SELF_GONE, UNMOUNT_OR_OVERFLOW, IGNORED = 0xC00, 0x6000, 0x8000
    HEADER = struct.Struct("iIII")

    def __init__(self, root: str) -> None:
        self.root = root
        self.descriptor = libc().inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.alive = self.descriptor >= 0
        self.folders: dict[int, str] = {}

    def add(self, folder: str) -> None:
        if not self.alive:
            return
        watch = libc().inotify_add_watch(self.descriptor, os.fsencode(folder), self.MASK)
        if watch >= 0:
            self.folders[watch] = folder  # a moved folder keeps its number
        elif folder == self.root or ctypes.get_errno() not in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
            self.close()

    def drain(self) -> set[str] | None:
        if not self.alive:
            return None
        events = bytearray()
        with suppress(BlockingIOError):
            while len(events) < 1 << 22:
                events += os.read(self.descriptor, 1 << 16)
            return None  # a writer is outrunning us
        paths, complete, offset = set(), True, 0
        while offset < len(events):
            watch, mask, _, length = self.HEADER.unpack_from(events, offset)
            offset += self.HEADER.size + length
            folder = self.folders.pop(watch, None) if mask & self.IGNORED else self.folders.get(watch)
            if mask & self.UNMOUNT_OR_OVERFLOW or (mask & self.SELF_GONE and folder == self.root):
                complete = False
            elif length and folder:
                name = bytes(events[offset - length : offset]).rstrip(b"\0")
                paths.add(os.path.join(folder, os.fsdecode(name)))
        return paths if complete else None

    def close(self) -> None:
        if self.alive:
            os.close(self.descriptor)
        super().close()


class Marked(Watcher):
    """Elsewhere events come late. Once that of a marker file has come, so have those before it."""

    def __init__(self, root: str, markers: str) -> None:
        os.makedirs(markers, exist_ok=True)
        self.markers = os.path.realpath(markers)
        self.notify = RustNotify([root, self.markers], False, False, 0, True, True)
        self.alive = True

    def drain(self) -> set[str] | None:
        if not self.alive:
            return None
        marker = os.path.join(self.markers, str(time.time_ns()))
        os.close(os.open(marker, os.O_CREAT))
        paths: set[str] = set()
        deadline = time.monotonic() + 1
        with suppress(OSError, RuntimeError):
            while marker not in paths and time.monotonic() < deadline:
                if isinstance(events := self.notify.watch(1, 1, 50, None), set):
                    paths.update(path for _, path in events)
        os.unlink(marker)
        if marker not in paths:
            self.close()
        return paths if self.alive else None

    def close(self) -> None:
        self.notify.close()
        super().close()


def watch(root: str, markers: str) -> Watcher:
    with suppress(OSError, RuntimeError):
        if sys.platform != "linux":
            return Marked(root, markers)
        if not _filesystem(root).startswith(_REMOTE):
            return Inotify(root)
    return Watcher()


def _filesystem(path: str) -> str:
    device = os.stat(path).st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
        return next((line.split(" - ")[1].split()[0] for line in mounts if line.split()[2] == number), "")
