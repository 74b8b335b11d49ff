"""Hand out each line of a transcript once, as soon as it can no longer change."""

from typing import TYPE_CHECKING

from noircode.tui.render.lines import BLANK, Line, wrap
from noircode.tui.render.messages import Entry, Layout, stack

if TYPE_CHECKING:
    from noircode.client.conversation import Conversation
    from noircode.protocol.events import Event
    from noircode.protocol.messages import Message

_VOID = "That reply broke off, and the model will not see it."


class Printer:
    """It counts lines as they are before wrapping, so a resize neither repeats nor skips any."""

    def __init__(self, conversation: Conversation, layout: Layout) -> None:
        self._conversation, self._layout = conversation, layout
        self._printed: set[str] = set()  # messages
        self._entries = self._lines = 0  # printed of the next message, and of its next entry
        self._previous: Entry | None = Entry([])
        self._voided = False  # whether what was last printed has been taken back

    def notice(self, event: Event) -> None:
        """When a step is taken again, what it had said is void."""
        again = event["type"] == "session.retry.scheduled" or event["data"].get("discarded")
        if again and event["data"]["sessionID"] == self._conversation.id:
            self._voided = self._voided or bool(self._entries or self._lines)
            self._entries = self._lines = 0

    def advance(self) -> tuple[list[Line], list[Line]]:
        """The lines to print now, and those that may still change."""
        finished = [BLANK, *wrap([(_VOID, "muted")], self._layout.width, [("■ ", "warn")])] if self._voided else []
        self._voided = False
        pending = self._pending()
        for number, message in enumerate(pending):
            overtaken = any(later["type"] in ("assistant", "idle") for later in pending[number + 1 :])
            entries = self._layout.entries(message)
            while self._entries < len(entries):
                entry = entries[self._entries]
                settled = None if overtaken else entry.settled
                finished += self._take(entry, settled)
                if settled is not None:
                    rest = [
                        *entries[self._entries + 1 :],
                        *(e for m in pending[number + 1 :] for e in self._layout.entries(m)),
                    ]
                    return finished, [
                        *self._gap(entry),
                        *entry.lines[self._first_unprinted(entry) :],
                        *stack(rest, entry),
                    ]
                self._previous, self._entries, self._lines = entry, self._entries + 1, 0
            if message["type"] == "assistant" and "completed" not in message["time"] and not overtaken:
                break
            self._printed.add(message["id"])
            self._entries = 0
        return finished, []

    def _pending(self) -> list[Message]:
        messages = self._conversation.transcript.messages
        start = end = self._conversation.visible_count()
        while start and messages[start - 1]["id"] not in self._printed:
            start -= 1
        return messages[start:end]

    def _take(self, entry: Entry, settled: int | None) -> list[Line]:
        if not (lines := entry.lines[self._first_unprinted(entry) : settled]):
            return []
        gap = self._gap(entry)
        self._lines += sum(not line.wrapped for line in lines)
        return [*gap, *lines]

    def _gap(self, entry: Entry) -> list[Line]:
        return [] if self._lines or entry.follows_closely(self._previous) else [BLANK]

    def _first_unprinted(self, entry: Entry) -> int:
        starts = [number for number, line in enumerate(entry.lines) if not line.wrapped]
        return starts[self._lines] if self._lines < len(starts) else len(entry.lines)
