"""Find the files and folders that have certain names, often enough and without slowing every command."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

MOST_FOLDERS, MOST_FOUND = 20_000, 200
QUICK = 0.003  # seconds of CPU; a search that takes longer is repeated beside commands, not before them
_SKIPPED = frozenset({"node_modules", "site-packages", "__pycache__"})


class Survey:
    def __init__(self, root: Path, names: Collection[str]) -> None:
        self._root, self._names = root, names
        self._found: list[Path] = []
        self._cost = self._due = 0.0
        self._search: asyncio.Future[None] | None = None

    async def found(self) -> list[Path]:
        if self._cost < QUICK:
            return await self.fresh()
        if self.rest < 0 and (self._search is None or self._search.done()):
            self._search = asyncio.get_running_loop().run_in_executor(None, self._look)
        return self._found

    async def fresh(self) -> list[Path]:
        await asyncio.to_thread(self._look)
        return self._found

    @property
    def rest(self) -> float:
        """Seconds until another search is due."""
        return self._due - time.monotonic()

    def expire(self) -> None:
        """The next command waits for a fresh search."""
        self._cost = 0

    def _look(self) -> None:
        """Breadth first, so that the limits leave out only what lies deepest."""
        started, folders = time.thread_time(), deque([str(self._root)])
        found: list[Path] = []
        for _ in range(MOST_FOLDERS):
            if not folders or len(found) >= MOST_FOUND:
                break
            with suppress(OSError), os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    if entry.name in self._names:
                        found.append(Path(entry.path))
                    elif entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED:
                        folders.append(entry.path)
        self._found, self._cost = found, time.thread_time() - started
        self._due = time.monotonic() + 20 * self._cost
