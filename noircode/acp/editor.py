"""The editor's side of one session."""

import asyncio
import re
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from acp import Client, schema

from noircode.protocol.text import printable

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
    | schema.SessionUpdateNotice
)


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def plain(text: str) -> str:
    """Prose that cannot become a link, an image or HTML."""
    return re.sub(r"([\\<\[])", r"\\\1", printable(text))


class Editor:
    """Updates go out in the order given, and whoever gives one does not wait."""

    def __init__(self, connection: Client, abilities: schema.ClientCapabilities, session_id: str) -> None:
        self.connection, self.session_id = connection, session_id
        self.has_forms = bool(abilities.elicitation and abilities.elicitation.form)
        self._has_notices = bool(abilities.session and abilities.session.notices)
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self.muted = self.closed = False

    def open(self) -> None:
        self.start(self._deliver())

    def close(self) -> None:
        self.closed = True
        for task in self._tasks:
            task.cancel()
        while not self._outbox.empty():
            self._outbox.get_nowait()
            self._outbox.task_done()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Work that lasts no longer than the session."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def send(self, update: Update) -> None:
        if not (self.muted or self.closed):
            self._outbox.put_nowait(update)

    def say(self, markdown: str) -> None:
        self.send(schema.AgentMessageChunk(content=text_block(f"\n\n{markdown}\n\n")))

    def note(self, text: str, severity: str = "info") -> None:
        """A word from NoirCode, not from the model."""
        if self._has_notices:
            self.send(schema.SessionUpdateNotice(severity=severity, title=printable(text)))
        else:
            self.say("> " + plain(text).replace("\n", "\n> "))

    async def flush(self) -> None:
        await self._outbox.join()

    async def _deliver(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                with suppress(ConnectionError):  # The editor has quit.
                    await self.connection.session_update(self.session_id, update)
            finally:
                self._outbox.task_done()
