"""What a server's sessions share of undo: the history, the thread that uses it, and the trackers."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from weakref import WeakValueDictionary

from noircode.agent.undo.recording import Recording
from noircode.agent.undo.trackers import Trackers
from noircode.workspace import journal
from noircode.workspace.snapshots.history import History
from noircode.workspace.snapshots.pack import sweep_packs

log = logging.getLogger(__name__)


class Undo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journal = folder / "journal"
        self.history = History(str(folder))
        self.locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by session
        self._thread = ThreadPoolExecutor(1, "undo")  # the only one that touches `history`
        self.trackers = Trackers(folder)

    def recording(self, session_id: str, project: Path, location: Path) -> Recording:
        return Recording(self, session_id, project, location)

    async def run[T](self, work: Callable[[], T]) -> T:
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

    async def recover(self) -> None:
        """Sweep what a crash left. `Reverts.recover` finishes an undo that it cut short."""
        if self.folder.exists():
            await self.attempt(lambda: journal.recover(self.journal))
            await self.attempt(lambda: sweep_packs(str(self.folder / "mirrors")))

    async def fork(self, source_session: str, new_session: str, message_ids: list[str]) -> None:
        if self.has_history:
            await self.trackers.settle_all()
            await self.attempt(lambda: self.history.fork(source_session, new_session, set(message_ids)))

    async def forget(self, session_id: str) -> None:
        if self.has_history:
            await self.attempt(lambda: self.history.forget(session_id))

    async def close(self) -> None:
        await self.trackers.close()
        await self.run(self.history.close)
        self._thread.shutdown()
