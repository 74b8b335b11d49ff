"""The server's end of a project's tracking process."""

import asyncio
import json
import sys
from collections import deque
from collections.abc import Awaitable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 120


class Link:
    """Requests are answered in order. One whose caller is cancelled still takes effect."""

    def __init__(self, root: str, folders: Sequence[Path], busy: Collection[str], after: Awaitable[None]) -> None:
        """`folders` are the worker's arguments. Each request carries what `busy` holds at that moment."""
        self.root, self._busy = root, busy
        self._process: asyncio.subprocess.Process | None = None
        self._unsent: list[bytes] = []
        self._replies: deque[asyncio.Future[bool]] = deque()
        self._closing = False
        self.has_recorded = False
        self.task = asyncio.create_task(self._run(folders, after))

    @property
    def open(self) -> bool:
        return not (self._closing or self.task.done())

    def send(self, method: str, *arguments: object) -> asyncio.Future[bool]:
        """The result is false if the process died first."""
        reply = asyncio.get_running_loop().create_future()
        if self.open:
            self.has_recorded |= method == "begin"
            self._replies.append(reply)
            self._unsent.append(json.dumps([method, list(self._busy), *arguments]).encode() + b"\n")
            self._flush()
        else:
            reply.set_result(False)
        return reply

    async def ask(self, method: str, *arguments: object) -> bool:
        return await self.answer(self.send(method, *arguments))

    async def answer(self, reply: asyncio.Future[bool]) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await reply
        self.kill()
        return False

    def close(self) -> None:
        """The process checks its record, saves and ends."""
        self._closing = True
        self._flush()

    def kill(self) -> None:
        self._closing = True
        if self._process and self._process.returncode is None:
            self._process.kill()

    def _flush(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(b"".join(self._unsent))
            self._unsent.clear()
            if self._closing:
                self._process.stdin.close()

    async def _run(self, folders: Sequence[Path], after: Awaitable[None]) -> None:
        await after
        pipe = asyncio.subprocess.PIPE
        command = (sys.executable, "-P", "-m", "noircode.workspace.snapshots.worker", self.root, *map(str, folders))
        with suppress(OSError):
            # In a session of its own, it outlives a killed server long enough to record a command's work.
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, cwd="/", start_new_session=True
            )
            self._flush()
            while self._process.stdout and await self._process.stdout.readline():
                self._settle(True)
            self.close()
            await self._process.wait()
        self._closing = True
        while self._replies:
            self._settle(False)

    def _settle(self, done: bool) -> None:
        if not (reply := self._replies.popleft()).done():
            reply.set_result(done)
