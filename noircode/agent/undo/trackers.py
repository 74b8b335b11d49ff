"""A tracking process for each project in which a turn runs."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from noircode.agent.undo.link import Link
from noircode.config.paths import cache_folder, data_folder, state_folder

LINGER_SECONDS = 1  # that a process outlasts its last turn: enough for a queued prompt to find it there
EXIT_SECONDS = 30  # that one on the way out is waited for


class Trackers:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._links: list[Link] = []  # those on the way out too
        self._turns: Counter[str] = Counter()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._busy: Counter[str] = Counter()  # paths that a file tool or undo is writing

    def link(self, root: str) -> Link:
        earlier = [link for link in self._links if link.root == root]
        if earlier and earlier[-1].open:
            return earlier[-1]
        # A project may hold NoirCode's own files, as a home folder does. No command is to answer for them.
        folders = (self._folder, data_folder(), state_folder(), cache_folder())
        # Waiting for the last process to save its mirror is cheaper than copying the project again.
        link = Link(root, folders, self._busy, after=_gone(earlier))
        self._links.append(link)
        link.task.add_done_callback(lambda _: self._links.remove(link))
        return link

    def hold(self, root: str) -> None:
        self._turns[root] += 1
        if timer := self._timers.pop(root, None):
            timer.cancel()

    def release(self, root: str) -> None:
        self._turns -= Counter([root])
        if root not in self._turns:
            self._timers[root] = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._retire, root)

    def _retire(self, root: str) -> None:
        del self._timers[root]
        for link in self._links:
            if link.root == root:
                link.close()

    def _holding(self, paths: Collection[str]) -> list[Link]:
        return [link for link in self._links if any(Path(path).is_relative_to(link.root) for path in paths)]

    @asynccontextmanager
    async def writing(self, paths: Iterable[str]) -> AsyncIterator[None]:
        """Keep these writes out of the record of any command that is running meanwhile."""
        held = Counter(paths)
        for link in self._holding(held):
            await link.ask("notice", list(held))
        self._busy += held
        try:
            yield
        finally:
            try:
                for link in self._holding(held):
                    await link.ask("notice", [])
            finally:
                self._busy -= held

    async def settle(self, project: str) -> None:
        """Wait until the record of every finished command has been checked."""
        links = self._holding([project])
        for link in links:
            await link.ask("flush")
        await _gone([link for link in links if not link.open])

    async def settle_all(self) -> None:
        for root in {link.root for link in self._links}:
            await self.settle(root)

    async def close(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        for link in list(self._links):
            link.close()
            await asyncio.wait([link.task], timeout=5 if link.has_recorded else 0)
            link.kill()
            await link.task


async def _gone(links: list[Link]) -> None:
    if links:
        await asyncio.wait([link.task for link in links], timeout=EXIT_SECONDS)
