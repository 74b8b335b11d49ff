"""Keep what was read from files until one of them changes."""

import os
import time
from collections.abc import Callable, Hashable
from pathlib import Path

Stamp = tuple[int, int, int] | None

_CAPACITY = 256
_CLOCK_TICK_NS = 20_000_000  # two writes this close together can carry the same time


def _stamp(path: Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


class Watched:
    """The files and folders that a value was made from, present or not."""

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._settled = True

    def add(self, path: Path) -> bool:
        """Call before reading the path. Says whether it exists."""
        stamp = self._stamps.setdefault(path, _stamp(path))
        if stamp and abs(time.time_ns() - stamp[0]) < _CLOCK_TICK_NS:
            self._settled = False
        return stamp is not None

    def unchanged(self) -> bool:
        return self._settled and all(_stamp(path) == stamp for path, stamp in self._stamps.items())


class Cached[Key: Hashable, Value]:
    """Decorates `read(key, watched)`. A repeated call costs one `stat` for each path watched."""

    def __init__(self, read: Callable[[Key, Watched], Value]) -> None:
        self._read = read
        self._entries: dict[Key, tuple[Watched, Value]] = {}

    def __call__(self, key: Key) -> Value:
        if (entry := self._entries.get(key)) and entry[0].unchanged():
            return entry[1]
        if len(self._entries) >= _CAPACITY:
            self._entries.clear()
        watched = Watched()
        value = self._read(key, watched)
        self._entries[key] = watched, value
        return value
