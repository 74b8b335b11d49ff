"""One turn's record of what its tools do to files."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.protocol.ids import new_id
from noircode.workspace.snapshots.edits import Edit

if TYPE_CHECKING:
    from noircode.agent.undo.link import Link
    from noircode.agent.undo.service import Undo

WARM_AFTER_SECONDS = 0.5  # so that a quick answer costs nothing

_edit: ContextVar[tuple[Edit, AsyncExitStack]] = ContextVar("edit")


class Recording:
    def __init__(self, undo: Undo, session_id: str, project: Path, location: Path) -> None:
        self._undo, self._session_id, self._project, self._location = undo, session_id, project, location
        self._timer: asyncio.TimerHandle | None = None
        self._warmed: Link | None = None
        self._ending: tuple[Link, asyncio.Future[bool]] | None = None

    @cached_property
    def _root(self) -> str:
        return os.path.realpath(self._project)

    def prepare(self) -> None:
        """The model is thinking: catch up with the project meanwhile."""
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(WARM_AFTER_SECONDS, self._link)

    def _link(self) -> Link:
        link = self._undo.trackers.link(self._root)
        if self._warmed is None:
            self._undo.trackers.hold(self._root)
        if self._warmed is not link:
            self._warmed = link
            link.send("warm", str(self._location))
        return link

    @asynccontextmanager
    async def command(self, prompt_id: str, call_id: str) -> AsyncIterator[None]:
        """Around a tool that may change anything in the project."""
        key = new_id("cmd")
        link = self._link()
        try:
            arguments = (key, self._session_id, prompt_id, call_id)
            if not await link.ask("begin", *arguments):
                link = self._link()  # the process died, and a new one may fare better
                await link.ask("begin", *arguments)
            yield
        finally:
            # The model need not wait for this: whatever writes next asks the same process, and so comes after.
            self._ending = link, link.send("end", key)

    @asynccontextmanager
    async def edit(self, prompt_id: str, call_id: str) -> AsyncIterator[None]:
        """Around a tool that names its paths to `before_write`."""
        edit = Edit(self._undo.history, self._session_id, prompt_id, call_id)
        async with AsyncExitStack() as stack:
            token, succeeded = _edit.set((edit, stack)), False
            try:
                yield
                succeeded = True
            finally:
                _edit.reset(token)
                await asyncio.shield(self._undo.attempt(lambda: edit.finish(succeeded=succeeded)))

    async def before_write(self, *paths: Path) -> None:
        if (current := _edit.get(None)) is None:
            return  # a plugin's tool, which `command` covers
        edit, stack = current
        made = {folder for path in paths for folder in path.parents if not os.path.lexists(folder)}
        touched = [str(path) for path in (*made, *paths)]
        await stack.enter_async_context(self._undo.trackers.writing(touched))
        await self._undo.attempt(lambda: edit.touch(touched))

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        try:
            if self._ending:
                link, reply = self._ending
                await link.answer(reply)
        finally:
            if self._warmed:
                self._warmed = None
                self._undo.trackers.release(self._root)
