"""What a server's sessions share of undo: the history, and a tracking process for each busy project."""

from __future__ import annotations

import asyncio
import logging
import os
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from noircode.agent.undo.link import Link
from noircode.agent.undo.recording import Recording
from noircode.workspace import journal
from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.pack import sweep_packs

T = TypeVar("T")
log = logging.getLogger(__name__)

LINGER_SECONDS = 10  # that a tracking process outlasts its last turn


class Undo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = folder / "journal"
        self.history = History(str(folder))
        self.locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by session
        self._thread = ThreadPoolExecutor(1, "undo")  # the only one that touches `history`
        self._links: dict[str, Link] = {}
        self._tasks: dict[asyncio.Task[None], Link] = {}  # those on the way out too
        self._users: Counter[str] = Counter()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._busy: Counter[str] = Counter()

    def recording(self, session_id: str, project: Path, location: Path | None = None) -> Recording:
        return Recording(self, session_id, project, location or project)

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def attempt(self, work: Callable[[], object]) -> None:
        """A failure must not stop the turn. The call then has no finished step, which undo reports."""
        try:
            await self.run(work)
        except (OSError, sqlite3.Error) as error:
            log.warning("Undo could not use %s: %s", self.folder, error)

    @property
    def has_history(self) -> bool:
        return os.path.exists(self.history.path)

    @property
    def busy(self) -> list[str]:
        return list(self._busy)

    def link(self, root: str) -> Link:
        if root not in self._links or not self._links[root].open:
            link = self._links[root] = Link(self.folder, root)
            self._tasks[link.task] = link
            link.task.add_done_callback(self._tasks.pop)
        return self._links[root]

    def hold(self, root: str) -> None:
        self._users[root] += 1
        if timer := self._timers.pop(root, None):
            timer.cancel()

    def release(self, root: str) -> None:
        self._users -= Counter([root])
        if root not in self._users:
            self._timers[root] = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._retire, root)

    def _retire(self, root: str) -> None:
        del self._timers[root]
        if link := self._links.pop(root, None):
            link.close()

    async def _tell(self, paths: Collection[str], method: str, *arguments: object) -> None:
        """Ask the processes of the projects that hold any of the paths."""
        for root, link in list(self._links.items()):
            if any(Path(path).is_relative_to(root) for path in paths):
                await link.ask(method, self.busy, *arguments)

    @asynccontextmanager
    async def writing(self, paths: Iterable[str]) -> AsyncIterator[None]:
        """Keep these writes out of the record of any command that is running meanwhile."""
        held = Counter(paths)
        await self._tell(held, "notice", list(held))
        self._busy += held
        try:
            yield
        finally:
            try:
                await self._tell(held, "notice", [])
            finally:
                self._busy -= held

    async def settle(self, root: str) -> None:
        """Wait until the record of every finished command has been checked."""
        await self._tell([root], "flush")
        if leaving := [task for task, link in self._tasks.items() if link.root == root and not link.open]:
            await asyncio.wait(leaving, timeout=30)

    async def recover(self) -> None:
        """Sweep what a crash left. `Reverts.recover` finishes an undo that it cut short."""
        if self.folder.exists():
            await self.attempt(lambda: journal.recover(self.journal))
            await self.attempt(lambda: sweep_packs(str(self.folder / "mirrors")))

    async def fork(self, source_session: str, new_session: str, message_ids: list[str]) -> None:
        if self.has_history:
            for root in {link.root for link in self._tasks.values()}:
                await self.settle(root)
            await self.attempt(lambda: self.history.fork(source_session, new_session, set(message_ids)))

    async def forget(self, session_id: str) -> None:
        if self.has_history:
            await self.attempt(lambda: self.history.forget(session_id))

    async def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        for link in list(self._tasks.values()):
            link.close()
            await asyncio.wait([link.task], timeout=5 if link.has_recorded else 0)
            link.kill()
            await link.task
        await self.run(self.history.close)
        self._thread.shutdown()
