"""The stdio transport. The SDK's own hides the process, which we need in order to end it if we are killed."""

import asyncio
import math
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

import anyio
from anyio.abc import ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from noircode.tools.mcp.target import Target
from noircode.workspace import reaper
from noircode.workspace.watcher import Watcher

MAX_MESSAGE_BYTES = 64 * 2**20
TAIL_BYTES = 600
EXIT_SECONDS = 0.5  # for a server to end by itself once its input closes


class Child(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self.complaints = b""  # the end of what it wrote beside its messages
        self._outbox, self.messages = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._line = bytearray()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd != 1:
            self._note(data)
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._receive(bytes(self._line + end))
            self._line.clear()
        self._line += rest
        if len(self._line) > MAX_MESSAGE_BYTES:
            self._line.clear()
            self._note(b"\nIt sent a message of more than %d MB." % (MAX_MESSAGE_BYTES >> 20))
            self.hang_up()

    def process_exited(self) -> None:
        """Its own children may keep the pipes open. What it wrote last is still on its way."""
        asyncio.get_running_loop().call_later(0.05, self.hang_up)

    def hang_up(self) -> None:
        self._outbox.close()
        self.exited.set()

    def _receive(self, line: bytes) -> None:
        try:
            message = jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
        except ValueError:  # Many servers print a banner.
            self._note(line + b"\n")
            return
        with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._outbox.send_nowait(SessionMessage(message))

    def _note(self, data: bytes) -> None:
        self.complaints = (self.complaints + data)[-TAIL_BYTES:]


class _Input(ObjectSendStream[SessionMessage]):
    def __init__(self, pipe: asyncio.WriteTransport) -> None:
        self._pipe = pipe

    async def send(self, item: SessionMessage) -> None:
        if not self._pipe.is_closing():
            self._pipe.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def aclose(self) -> None:
        self._pipe.close()


@asynccontextmanager
async def stdio_transport(target: Target, child: Child, watcher: Watcher) -> AsyncIterator[Any]:
    with child.messages:
        try:
            watcher.start()
            process, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: child, *target.command, cwd=target.folder, env=dict(target.environment), start_new_session=True
            )
        except BaseException:
            child.hang_up()
            raise
        stdin, stderr = cast(asyncio.WriteTransport, process.get_pipe_transport(0)), process.get_pipe_transport(2)
        family = reaper.Family(process.get_pid())
        with suppress(AttributeError, ValueError):  # It has closed its pipes already.
            family = family._replace(pipe=os.fstat(cast(Any, stderr).get_extra_info("pipe").fileno()).st_ino)
        watcher.watch(family)
        try:
            yield child.messages, _Input(stdin)
        finally:
            stdin.close()
            with anyio.CancelScope(shield=True):
                with anyio.move_on_after(EXIT_SECONDS):
                    await child.exited.wait()
                await asyncio.to_thread(reaper.end, [family])
                with anyio.move_on_after(EXIT_SECONDS):
                    await child.exited.wait()
            watcher.release(family)
            process.close()
            child.hang_up()
