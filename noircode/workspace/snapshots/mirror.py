"""A copy of a project as last seen. Catching it up tells what changed, and what was there before."""

import math
import os
import stat
import sys
import time
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from noircode.workspace.snapshots.entry import Difference, Entry, stamp_of
from noircode.workspace.snapshots.ignore import Ignores
from noircode.workspace.snapshots.pack import Pack
from noircode.workspace.snapshots.state import IN_GIT, MAX_FILE_BYTES, MB, Uncaptured, read_content
from noircode.workspace.snapshots.watch import Watcher

IGNORED = "it is an ignored folder"
FULL = "the project is too large to copy whole"
LATE = "copying the project took too long"
CLOCK_TICK_NS = 20_000_000
COLD_SECONDS = 20e-6  # to copy a file


class Limits(NamedTuple):
    entries: int = 300_000
    bytes: int = 2048 * MB
    seconds: float = 15  # that a command waits for copying


class Mirror:
    def __init__(self, root: str, own: list[str], pack: Pack, watcher: Watcher, limits: Limits) -> None:
        self.root, self.own, self.pack, self.watcher, self.limits = root, own, pack, watcher, limits
        self.folders: dict[str, dict[str, Entry]] = {}
        self.entries = 0
        self.garbage = 0  # bytes in the pack that no entry points to
        self.repositories: set[str] = set()
        self.uncovered: dict[str, str] = {}  # folders that should be listed and are not, and why
        self.ignored_inodes: set[int] = set()
        self.locations: set[str] = set()
        self.ignores = Ignores(root, *own, locations=self.locations)
        self.deadline = math.inf
        self.unsaved = False
        self.needs_scan = False  # a look met a change that reaches beyond its own path
        self.last_look = 0
        self.cold = False  # files come from the disk rather than from the system's cache

    def load(self) -> None:
        self.folders, self.entries, self.garbage = self.pack.load() or ({}, 0, 0)
        for listing in self.folders.values():
            listing.update(zip(listing, map(Entry._make, listing.values()), strict=True))

    def save(self) -> None:
        if self.unsaved:
            plain = {folder: {n: tuple(e) for n, e in listing.items()} for folder, listing in self.folders.items()}
            self.pack.save((plain, self.entries, self.garbage))
            self.unsaved = False

    @property
    def bloated(self) -> bool:
        return self.garbage > max(self.limits.bytes // 8, self.pack.size // 2)

    def clear(self) -> None:
        self.pack.clear()
        self.load()

    def content(self, entry: Entry) -> bytes:
        if entry.missing:
            raise Uncaptured(entry.missing)
        return b"" if entry.is_folder else self.pack.read(entry.offset, entry.size, entry.checksum)

    def scan(self, *, shed: bool = True) -> Iterator[list[Difference]]:
        """Look at everything, a folder at a time, the shallow first. It may be dropped midway.

        With `shed`, folders that have become ignored are let go.
        """
        self.ignores, self.needs_scan = Ignores(self.root, *self.own, locations=self.locations), False
        queue = deque([self.root])
        while queue:
            folder = queue.popleft()
            found: list[Difference] = []
            # What a folder holds when it first comes into view is not news.
            self._list(folder, found if folder in self.folders else None)
            self._list_new_folders(found, 0)
            queue += (p for p in self._subfolders(folder) if (not shed and p in self.folders) or self._adopt(p))
            yield found

    def look(self, paths: set[str]) -> list[Difference]:
        """Look at these paths, and at all that lies under them."""
        found: list[Difference] = []
        self.needs_scan |= any(path.endswith("/.gitignore") for path in paths)
        for path in sorted(paths):
            folder, name = os.path.split(path)
            if folder in self.folders:
                start = len(found)
                try:
                    status = _lstat(folder, name)
                except OSError:
                    self.needs_scan = True  # which will name the folder
                    continue
                self._refresh(self.folders[folder], name, path, status, found)
                known = [path] if path in self.folders else []
                for below in known:  # another folder may have been moved into its place
                    if below in self.folders:
                        self._list(below, found)
                        known += self._subfolders(below)
                self._list_new_folders(found, start)
        return found

    def _subfolders(self, folder: str) -> list[str]:
        return [os.path.join(folder, name) for name, entry in self.folders.get(folder, {}).items() if entry.is_folder]

    def _adopt(self, folder: str) -> bool:
        """Decide whether to list a folder, and note why not."""
        reason = IGNORED if folder in self.ignores else "" if folder in self.folders else self._shortage()
        entry = self._mark(folder, IN_GIT if folder.endswith("/.git") else reason)
        if reason == IGNORED:
            self.ignored_inodes.add(entry.inode)
            self._forget(folder, None)
        elif reason:
            self.uncovered[folder] = reason
        return not reason

    def _mark(self, folder: str, missing: str) -> Entry:
        parent, name = os.path.split(folder)
        entry = self.folders[parent][name] = self.folders[parent][name]._replace(missing=missing)
        return entry

    def _shortage(self) -> str:
        return FULL if self.entries >= self.limits.entries else LATE if time.monotonic() > self.deadline else ""

    def _list_new_folders(self, found: list[Difference], start: int) -> None:
        while start < len(found):
            path, before, after = found[start]
            if after and after.is_folder and not (before and before.is_folder):
                parent, name = os.path.split(path)
                if self._was_ignored(path, after.inode):
                    self._mark(path, "it was an ignored folder")
                    self.needs_scan = True
                elif self._adopt(path):
                    self._list(path, found)
                found[start] = Difference(path, before, self.folders[parent][name])
            start += 1

    def _was_ignored(self, folder: str, inode: int) -> bool:
        """What a renamed, ignored folder holds is not new, and undo must not delete it."""
        status = _lstat(*os.path.split(folder)) if inode in self.ignored_inodes else None
        return status is not None and status.st_mtime_ns < self.last_look - CLOCK_TICK_NS

    def _list(self, folder: str, found: list[Difference] | None) -> None:
        if folder not in self.folders and folder != self.root and not self._may_enter(folder):
            return
        self.watcher.add(folder)
        try:
            names = os.listdir(folder)
        except FileNotFoundError, NotADirectoryError:
            names = []
        except OSError as error:
            self.uncovered[folder] = f"it could not be read: {error.strerror}"
            return
        if folder not in self.folders and len(names) > self.limits.entries:
            self.uncovered[folder] = FULL
            return
        self.uncovered.pop(folder, None)
        listing = self.folders.setdefault(folder, {})
        prefix = os.path.join(folder, "")
        for name in listing.keys() - names:
            self._refresh(listing, name, prefix + name, None, found)
        began = time.monotonic()
        if found is None and self.cold:
            _read_ahead(prefix, names)
        for name in names:
            path = prefix + name
            try:
                status = os.lstat(path)
            except FileNotFoundError, NotADirectoryError:
                self._refresh(listing, name, path, None, found)
            except OSError as error:
                self.uncovered[folder] = f"it could not be read: {error.strerror}"
            else:
                old = listing.get(name)
                if not old or old[:3] != (status.st_mode, status.st_ino, stamp_of(status)) or old.missing == LATE:
                    self._refresh(listing, name, path, status, found)
        if found is None and len(names) > 4:
            self.cold = time.monotonic() - began > len(names) * COLD_SECONDS
        if ".git" in listing:
            self.repositories.add(folder)

    def _may_enter(self, folder: str) -> bool:
        """A scan queues folders long before it lists them."""
        parent, name = os.path.split(folder)
        entry = self.folders.get(parent, {}).get(name)
        return entry is not None and entry.is_folder and (not self._shortage() or self._adopt(folder))

    def _refresh(
        self,
        listing: dict[str, Entry],
        name: str,
        path: str,
        status: os.stat_result | None,
        found: list[Difference] | None,
    ) -> None:
        old = listing.get(name)
        new = status and self._capture(path, status, old, fresh=found is not None)
        if new == old:
            return
        self.unsaved = True
        if new:
            listing[name] = new
        else:
            del listing[name]
        if not old:
            self.entries += 1
        elif not new or new.is_folder != old.is_folder:
            self.entries -= not new
            self._forget(path, found)
        if old and not (new and new.offset == old.offset):
            self.garbage += old.size
        if found is not None and not (old and new and old.alike(new)):
            found.append(Difference(path, old, new))
            if name == ".git":
                self.repositories.add(os.path.dirname(path))
            if status and status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode):
                self.needs_scan = True  # its other names changed too, with no event

    def _forget(self, top: str, found: list[Difference] | None) -> None:
        folders = [top]
        for folder in folders:
            self.uncovered.pop(folder, None)
            self.repositories.discard(folder)
            for name, entry in self.folders.pop(folder, {}).items():
                path = os.path.join(folder, name)
                self.entries -= 1
                self.garbage += entry.size
                if entry.is_folder:
                    folders.append(path)
                if found is not None:
                    found.append(Difference(path, entry, None))

    def _capture(self, path: str, status: os.stat_result, old: Entry | None, *, fresh: bool) -> Entry:
        mode, inode, stamp = status.st_mode, status.st_ino, stamp_of(status)
        if stat.S_ISDIR(mode):
            return Entry(mode, inode, stamp, old.missing if old and old.is_folder else "")
        if path.endswith("/.git"):
            return Entry(mode, inode, stamp, IN_GIT)
        # Large files leave room for small ones, and both for the changes to come.
        room = self.limits.bytes * (1.5 if fresh else 0.75 if status.st_size > MB else 1)
        full = self.pack.size + status.st_size > room or self.entries > self.limits.entries * 1.5
        if full and status.st_size <= MAX_FILE_BYTES:
            return Entry(mode, inode, stamp, FULL)
        if time.monotonic() > self.deadline:
            return Entry(mode, inode, stamp, LATE)
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        tick = CLOCK_TICK_NS if status.st_ctime_ns % 1_000_000 else 100 * CLOCK_TICK_NS
        settled = time.time_ns() - status.st_ctime_ns > tick
        try:
            content = read_content(path, status)
        except Uncaptured as reason:
            return Entry(mode, inode, stamp, str(reason))
        checksum = zlib.crc32(content)
        held = old and old.checksum == checksum and self._holds(old, content)
        offset = old.offset if old and held else self.pack.append(content)
        return Entry(mode, inode, stamp if settled else ~stamp, "", offset, len(content), checksum)

    def _holds(self, entry: Entry, content: bytes) -> bool:
        try:
            return not entry.is_folder and self.content(entry) == content
        except Uncaptured:
            return False


def _read_ahead(prefix: str, names: list[str]) -> None:
    """Have the disk fetch a folder's files together, rather than wait for each in turn."""
    for name in names[:1000] if hasattr(os, "posix_fadvise") else ():
        with suppress(OSError):
            if stat.S_ISREG(os.lstat(prefix + name).st_mode):
                descriptor = os.open(prefix + name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                try:
                    os.posix_fadvise(descriptor, 0, MB // 8, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)


def _lstat(folder: str, name: str) -> os.stat_result | None:
    try:
        if sys.platform == "darwin" and name not in os.listdir(folder):
            return None  # `lstat` would answer for the name in any letter case
        return os.lstat(os.path.join(folder, name))
    except FileNotFoundError, NotADirectoryError:
        return None
