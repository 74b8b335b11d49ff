"""Make room in the model's window: a summary takes the place of all but the recent messages.

The store keeps every message, and nothing leaves the model's context until its summary is stored.
"""

from collections.abc import Sequence
from typing import Literal

from noircode.agent.summaries import Summariser, digest
from noircode.agent.window import BYTES_PER_TOKEN, Window, message_tokens
from noircode.config.schema import CompactionSettings
from noircode.protocol.messages import Message
from noircode.protocol.transcript import calls_of
from noircode.runtime.errors import TurnFailed
from noircode.runtime.history import forget_compacted, in_context
from noircode.runtime.loop import RESTARTED
from noircode.runtime.model import Model, ModelError, ToolSpec
from noircode.runtime.step import abandon_compaction
from noircode.runtime.turn import Turn


def _is_history(message: Message) -> bool:
    """Something other than the instructions, the last summary and the prompt in hand."""
    return message["type"] in ("idle", "shell") or (message["type"] == "assistant" and "error" not in message)


class Compactor:
    def __init__(self, turn: Turn, model: Model, tools: Sequence[ToolSpec], settings: CompactionSettings) -> None:
        self._turn, self._model, self._settings = turn, model, settings
        self.window = Window(model.info, tools)
        self._context = in_context(turn.messages)

    async def when_full(self) -> bool:
        """Near the limit a failure is borne, and not tried again until the window is really full."""
        used, progress = self.window.used(self._context), self._turn.progress
        forced = used > self.window.usable or len(self._context) >= self._turn.limits.history_messages
        if not self._settings.auto or not (forced or (used > self.window.trigger and "put_off" not in progress)):
            return False
        start = self._recent_start(self._recent_tokens)
        if not (self._worth_it(start) or (forced and any(map(_is_history, self._context[:start])))):
            return False
        try:
            await self._compact("auto", start, forced=forced)
        except ModelError:
            if forced:
                raise
            progress["put_off"] = True
            return False
        progress.pop("put_off", None)
        return True

    async def after_overflow(self) -> None:
        """A second overflow in a row keeps only what the model has yet to see; a third ends the turn."""
        progress = self._turn.progress
        step, times = progress.get("overflowed", (None, 0))
        times = times + 1 if step == progress.get("steps", 0) else 1
        progress["overflowed"] = (progress.get("steps", 0), times)
        if not self._settings.auto:
            raise TurnFailed("The model's window is full. Use /compact, or start a new session.", "limit.context")
        start = self._recent_start(self._recent_tokens if times == 1 else 0)
        if not self._worth_it(start):
            start = self._recent_start(0)
        if times > 2 or not any(map(_is_history, self._context[:start])):
            raise TurnFailed(self._why_it_cannot_fit(), "limit.context")
        await self._compact("auto", start, forced=True)

    async def on_request(self, focus: str) -> None:
        abandon_compaction(self._turn, RESTARTED)
        if self._turn.progress.get("compacted"):
            return
        prompts = [index for index, message in enumerate(self._context) if message["type"] == "user"]
        if not (prompts or any(message["type"] == "assistant" for message in self._context)):
            raise TurnFailed("There is nothing to compact yet.")
        start = self._recent_start(self._recent_tokens)
        if prompts and start <= prompts[0]:
            start = prompts[-1]  # Even a short conversation is made shorter.
        await self._compact("manual", start, focus=focus, whole=True)
        self._turn.progress["compacted"] = True

    @property
    def _recent_tokens(self) -> int:
        return min(self._settings.keep_tokens, (self.window.trigger - self.window.fixed(self._context)) * 3 // 10)

    def _recent_start(self, tokens: int) -> int:
        """Where the messages that stay word for word begin. A step and its results are one message."""
        start, unseen = len(self._context), self._unseen_start()
        earliest = start - self._turn.limits.history_messages // 2
        for message in reversed(self._context):
            tokens -= 0 if message["type"] == "system" else message_tokens(message)
            if message["type"] == "compaction" or (start <= unseen and (tokens < 0 or start <= earliest)):
                break
            start -= 1
        return start

    def _unseen_start(self) -> int:
        """Where the prompts and results begin that the model has yet to see. They always stay."""
        for index in reversed(range(len(self._context))):
            message = self._context[index]
            if message["type"] in ("idle", "compaction"):
                return index + 1
            if message["type"] == "assistant" and "error" not in message:
                return index if calls_of(message) else index + 1
        return 0

    def _worth_it(self, start: int) -> bool:
        """Compacting only the last summary and a step or two would gain nothing, again and again."""
        old = [m for m in self._context[:start] if m["type"] in ("assistant", "shell", "synthetic", "user")]
        crowded = len(self._context) >= self._turn.limits.history_messages and len(old) > 1
        request = self._request(start) or ""
        return crowded or sum(map(message_tokens, old)) - len(request) // BYTES_PER_TOKEN > self.window.usable // 8

    def _request(self, start: int) -> str | None:
        """The running turn's prompts that fall before `start`."""
        asked: list[str] = []
        for index, message in enumerate(self._context):
            if message["type"] == "idle":
                asked = []
            elif message["type"] == "compaction" and "request" in message:
                asked = [message["request"]]
            elif message["type"] == "user" and index < start:
                asked.append(message["text"])
        return "\n\n".join(asked) or None

    async def _compact(
        self, reason: Literal["auto", "manual"], start: int, forced: bool = False, focus: str = "", whole: bool = False
    ) -> None:
        turn, summariser = self._turn, Summariser(self._turn, self._model, focus)
        old, kept = (
            [m for m in part if m["type"] != "system"] for part in (self._context[:start], self._context[start:])
        )
        turn.emit("session.compaction.started", reason=reason)
        try:
            summary = await summariser.summarise(old + kept if whole else old)
        except ModelError as error:
            if not (forced and error.kind in ("invalid", "overflow")):
                turn.emit("session.compaction.failed", reason=reason, error=error.failure)
                raise
            summary = digest(old, summariser.size * BYTES_PER_TOKEN)
        if todos := turn.session["metadata"].get("todos"):
            summary += "\n\nTodo list:\n" + "\n".join(f"- [{todo['status']}] {todo['content']}" for todo in todos)
        optional = {"keepFrom": kept and kept[0]["id"], "request": self._request(start)}
        size = self.window.fixed(self._context) + len(summary) // BYTES_PER_TOKEN + sum(map(message_tokens, kept))
        given = {key: value for key, value in optional.items() if value}
        turn.emit("session.compaction.ended", reason=reason, text=summary, context=size, **given)
        forget_compacted(turn)

    def _why_it_cannot_fit(self) -> str:
        fixed, window = self.window.fixed(self._context), self._model.info.context
        if fixed > self.window.usable // 2:
            cause, remedy = f"the instructions and tools take about {fixed:,}", "Shorten AGENTS.md"
        else:
            cause, remedy = "the latest prompt or step is too large for it", "Send less at once"
        return (
            f"Compaction cannot make room: the model's window is {window:,} tokens and {cause}. "
            f"{remedy}, or use a model with a larger window."
        )
