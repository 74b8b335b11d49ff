"""Send an editor's prompt, and wait for its turn to end."""

import asyncio
import re
from collections.abc import Container
from contextlib import suppress
from typing import Literal

from noircode.acp.prompts import Prompt
from noircode.client.conversation import Conversation
from noircode.client.errors import ApiError, ClientError
from noircode.protocol.events import TURN_ENDINGS, Event
from noircode.protocol.ids import new_id
from noircode.protocol.messages import Json

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "cancelled"]
LIMITS: dict[str, StopReason] = {"limit.output": "max_tokens", "limit.steps": "max_turn_requests"}


class TurnFailed(ClientError):
    usage = False


def route_for(prompt: Prompt, commands: Container[str]) -> tuple[str, Json]:
    """A slash before something that is no command, such as a path, is only text."""
    typed = re.fullmatch(r"\s*/(\S+)\s*(.*)", prompt.text, re.DOTALL)
    if not typed or typed[1] not in commands:
        return "prompt", {"text": prompt.text, "files": prompt.files, "delivery": "queue"}
    if prompt.pasted:
        raise ClientError(f"/{typed[1]} takes text and the names of files. Send the attachment in a prompt of its own.")
    if typed[1] == "compact":
        return "compact", {"focus": typed[2]}
    return "command", {"name": typed[1], "text": typed[2], "delivery": "queue"}


class Turn:
    """What one `session/prompt` waits for: the turn of its own `id`, or the running one if it `joins` that."""

    def __init__(self, joins: bool) -> None:
        self.id, self.joins = new_id("msg"), joins
        self.begun = False
        self._outcome: StopReason | ClientError | None = None
        self._cancelled = False
        self._news = asyncio.Event()

    def cancel(self) -> None:
        self._cancelled = True
        self._news.set()

    def end(self, outcome: StopReason | ClientError) -> None:
        self._outcome = self._outcome or outcome
        self._news.set()

    def take(self, event: Event) -> bool:
        """Say whether the event is a failure that the editor will get as this prompt's error."""
        type, data = event["type"], event["data"]
        ours = data.get("inboxID") == self.id
        self.begun |= ours and type == "session.inbox.delivered"
        if type == "session.deleted" or (ours and type == "session.inbox.cancelled"):
            self.end("cancelled")
        elif type == "session.metadata.updated" and data.get("fault"):
            self.end(TurnFailed(data["metadata"]["paused"]))
        elif type in TURN_ENDINGS and (ours or self.joins):
            if type == "session.execution.failed":
                self.end(LIMITS.get(data["error"]["type"]) or TurnFailed(data["error"]["message"]))
                return isinstance(self._outcome, TurnFailed)
            self.end("end_turn" if type == "session.execution.succeeded" else "cancelled")
        return False

    async def outcome(self, conversation: Conversation) -> StopReason:
        """Call it once the prompt is stored, so that a cancel cannot overtake what it cancels."""
        await self._news.wait()
        if not self._outcome:
            await self.stop(conversation)
        while not self._outcome:
            self._news.clear()
            await self._news.wait()
        if self._cancelled:
            return "cancelled"
        if isinstance(self._outcome, ClientError):
            raise self._outcome
        return self._outcome

    async def stop(self, conversation: Conversation) -> None:
        """A prompt that is still waiting is taken back, which leaves another client's turn alone."""
        if not self.begun:
            with suppress(ApiError):
                await conversation.call("DELETE", "inbox", self.id)
                return
        if not self._outcome:
            await conversation.call("POST", "interrupt")
