"""The part of the transcript that is on screen. Nothing here costs more in a longer session."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from noircode.client.conversation import Conversation
from noircode.tui.render.lines import Line, cells, highlight, split_at
from noircode.tui.render.messages import Layout, stack


class Position(NamedTuple):
    message: int  # its index, less the number of messages paged in before it
    row: int


class Point(NamedTuple):
    position: Position
    column: int


class Viewport:
    def __init__(self, conversation: Conversation, layout: Layout) -> None:
        self._conversation, self._layout = conversation, layout
        self.top: Position | None = None  # None while it follows the end
        self.selection: tuple[Point, Point] | None = None
        self.sought = ""
        self.height = 1
        self._shown: list[tuple[Position, Line]] = []

    @property
    def wants_earlier(self) -> bool:
        """Whether the top is near the oldest message that is loaded."""
        conversation = self._conversation
        index = self._shown[0][0].message + conversation.prepended if self._shown else 0
        return conversation.earlier and index < 10

    def lines(self, height: int) -> list[Line]:
        self.height = height
        if self.top:
            self._shown = list(islice(self._down_from(self.top), height + 1))
        if self.top and len(self._shown) > height:
            self._shown.pop()
        else:
            self.top, self._shown = None, list(islice(self._up_from(None), height))[::-1]
        return [self._marked(position, line) for position, line in self._shown]

    def scroll(self, rows: int) -> None:
        if start := self.top or (self._shown[0][0] if self._shown else None):
            walk = self._up_from(start) if rows < 0 else islice(self._down_from(start), 1, None)
            self.top = [start, *(position for position, _ in islice(walk, abs(rows)))][-1]

    def go_to_start(self) -> None:
        self.top = Position(-self._conversation.prepended, 0)

    def hold_still(self) -> None:
        """Stop following, so that what is about to open unfolds downwards."""
        self.top = self._shown[0][0] if self._shown else None

    def at(self, y: int) -> tuple[Position, Line] | None:
        return self._shown[min(max(y, 0), len(self._shown) - 1)] if self._shown else None

    def reveal(self, index: int, text: str) -> None:
        """Scroll to some text in a message, and open what hides it."""
        message, self.sought = self._conversation.transcript.messages[index], text.lower()
        if not any(self.sought in line.text.lower() for line in self._rows(index)):
            for key in {line.target for line in self._rows(index) if line.target}:
                if not self._layout.is_open(key):
                    self._layout.toggle(key)
        self._layout.forget(message["id"])
        found = next((n for n, line in enumerate(self._rows(index)) if self.sought in line.text.lower()), 0)
        self.top = Position(index - self._conversation.prepended, found)
        self.scroll(-(self.height // 3))

    def selected_text(self) -> str:
        """Without decoration, and with wrapped lines joined again."""
        if not self.selection:
            return ""
        first, last = sorted(self.selection)
        pieces = []
        for position, line in self._down_from(first.position):
            if position > last.position:
                break
            text = "".join(text for text, _ in split_at(line.spans, *self._selected_columns(position, line))[1])
            pieces += ["" if line.wrapped or position == first.position else "\n", text]
        return "".join(pieces)

    def _selected_columns(self, position: Position, line: Line) -> tuple[int, int]:
        assert self.selection
        first, last = sorted(self.selection)
        start = max(first.column if position == first.position else 0, line.margin)
        return start, max(last.column + 1 if position == last.position else self._layout.width, start)

    def _marked(self, position: Position, line: Line) -> Line:
        if self.sought:
            text, found = line.text.lower(), -1
            while (found := text.find(self.sought, found + 1)) >= 0:
                line = highlight(line, cells(text[:found]), cells(text[: found + len(self.sought)]), "match")
        if self.selection and min(self.selection).position <= position <= max(self.selection).position:
            return highlight(line, *self._selected_columns(position, line), "selected")
        return line

    def _rows(self, index: int) -> list[Line]:
        messages, entries = self._conversation.transcript.messages, self._layout.entries
        if not (own := entries(messages[index])):
            return []
        before = (entries(messages[earlier]) for earlier in reversed(range(index)))
        return stack(own, next((found[-1] for found in before if found), None))

    def _down_from(self, start: Position) -> Iterator[tuple[Position, Line]]:
        shift = self._conversation.prepended
        for index in range(start.message + shift, self._conversation.visible_count()):
            rows = self._rows(index)
            for row in range(min(start.row, len(rows)) if index == start.message + shift else 0, len(rows)):
                yield Position(index - shift, row), rows[row]

    def _up_from(self, start: Position | None) -> Iterator[tuple[Position, Line]]:
        """The rows above a position, or all of them from the end, nearest first."""
        shift, count = self._conversation.prepended, self._conversation.visible_count()
        for index in reversed(range(min(start.message + shift + 1, count) if start else count)):
            rows = self._rows(index)
            end = min(start.row, len(rows)) if start and index == start.message + shift else len(rows)
            for row in reversed(range(end)):
                yield Position(index - shift, row), rows[row]
