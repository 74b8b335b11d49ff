"""The full screen: what goes on which row, and what the mouse does."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from noircode.client.api import Client
from noircode.client.place import short_path
from noircode.client.sessions import Choice
from noircode.tui.clipboard import copy
from noircode.tui.desk import Desk
from noircode.tui.footer import footer_lines
from noircode.tui.render.lines import BLANK, Line, flatten, hints, pad, row, split_at, styled, text_at, width_of
from noircode.tui.settings import Settings
from noircode.tui.theme import Theme
from noircode.tui.viewport import Point, Viewport
from noircode.tui.welcome import welcome_lines
from noircode.tui.widgets.approval import BUTTONS
from noircode.tui.widgets.menu import option_at

if TYPE_CHECKING:
    from noircode.protocol.messages import Message

MAX_COLUMN = 124  # Longer lines are hard to read.
MIN_WIDTH, MIN_HEIGHT = 24, 8
ROOMY_HEIGHT = 36  # From here on there is a blank row at the top and at the bottom.
WHEEL_ROWS = 3


class Host(Protocol):
    """What puts frames on a terminal."""

    def paint(self) -> None: ...
    def write(self, sequence: str) -> None: ...
    def suspend(self) -> AbstractContextManager[object]: ...
    def use_mouse(self, wanted: bool) -> None: ...


class FullScreen(Desk):
    def __init__(self, client: Client, choice: Choice, settings: Settings, host: Host) -> None:
        super().__init__(client, choice, settings)
        self.host, self.theme = host, Theme(settings.theme or "noir")
        self.viewport = Viewport(self.conversation, self.layout)
        self.margin = 0  # to the left of the column
        self._top = 0  # the row on which the transcript starts
        self._frame: list[Line] = []
        self._pressed: Point | None = None
        self._paging = False

    def paint(self) -> None:
        self.host.paint()

    def write(self, sequence: str) -> None:
        self.host.write(sequence)

    def suspended(self) -> AbstractContextManager[object]:
        return self.host.suspend()

    def _session_changed(self) -> None:
        self.viewport = Viewport(self.conversation, self.layout)

    def send_draft(self, delivery: str) -> None:
        if self.draft.strip() and not self.draft.startswith("/"):
            self.viewport.top, self.viewport.sought = None, ""
        super().send_draft(delivery)

    def press(self, key: str, character: str = "") -> None:
        self.viewport.selection = None
        super().press(key, character)

    async def reveal(self, message: Message, text: str) -> None:
        self.viewport.reveal(self.conversation.transcript.messages.index(message), text)

    def frame(self, columns: int, height: int) -> list[Line]:
        """Every row, for a column that starts at `margin`."""
        if columns < MIN_WIDTH or height < MIN_HEIGHT:
            self.margin = 0
            self.layout.resize(max(columns, MIN_WIDTH))
            return [row([("The window is too small.", "muted")], columns), *[BLANK] * (height - 1)]
        self.margin = max((columns - MAX_COLUMN) // 2, 2 if columns >= 60 else 0)
        self.layout.resize(width := columns - 2 * self.margin)
        edge = [BLANK] * (height >= ROOMY_HEIGHT)
        header = [*edge, self._header(width), BLANK]
        self._top = len(header)
        footer = [*footer_lines(self, width, height - len(header) - len(edge) - (not self.request)), *edge]
        room = height - len(header) - len(footer)
        body = self._transcript(room) or ([] if self.conversation.id else welcome_lines(self, width, room))
        if self.viewport.top and footer[0] == BLANK:
            footer[0] = row([], width, [("↓ ", "accent"), *hints((self.key_of("follow"), "for the latest"))])
        self._frame = [*header, *body, *[BLANK] * (room - len(body)), *footer]
        if dialog := self.dialog:
            inner = min(dialog.max_width, width)
            self._frame = _overlay(
                self._frame, dialog.lines(inner, height if height < 30 else height - 6), width, inner
            )
        return self._frame

    def _transcript(self, height: int) -> list[Line]:
        lines = self.viewport.lines(height)
        if self.viewport.wants_earlier and not self._paging:
            self._paging = True
            self.spawn(self._page_in())
        return lines

    async def _page_in(self) -> None:
        """After a failure it tries again only once the user scrolls."""
        await self.conversation.load_earlier()
        self._paging = False

    def scroll(self, rows: int) -> None:
        self._paging = False
        self.viewport.scroll(rows)

    def _header(self, width: int) -> Line:
        session = self.conversation.session
        title = session.get("title") or ("New session" if session["id"] else "NoirCode")
        where = row([(f" {short_path(self.conversation.directory)}", "faint")], width // 2).spans
        name = row([("◆ ", "accent"), (title, "muted")], width - width_of(where) - 1).spans
        return Line((*name, (" " + "─" * (width - width_of([*name, *where]) - 1), "edge"), *where))

    def wheel(self, direction: int) -> None:
        approval, key = self.approval, "down" if direction > 0 else "up"
        if self.dialog or (approval and approval.focused):
            self.press(key)
        else:
            self.scroll(direction * WHEEL_ROWS)
        self.refresh()

    def mouse_down(self, x: int, y: int) -> None:
        self.viewport.selection = None
        inside = not self.dialog and 0 <= y - self._top < self.viewport.height
        self._pressed = self._point(x, y) if inside else None
        self.refresh()

    def mouse_move(self, x: int, y: int) -> None:
        if self._pressed and (point := self._point(x, y)) and (point != self._pressed or self.viewport.selection):
            self.viewport.selection = self._pressed, point
            if not 0 <= y - self._top < self.viewport.height:
                self.scroll(-1 if y < self._top else 1)
            self.refresh()

    def mouse_up(self, x: int, y: int) -> None:
        self.mouse_move(x, y)
        pressed, self._pressed = self._pressed, None
        target = self._frame[y].target if 0 <= y < len(self._frame) else ""
        if dialog := self.dialog:
            dialog.click(target)
        elif text := self.viewport.selected_text():
            self.spawn(copy(self, text))
        elif pressed and target:
            self.viewport.hold_still()
            self.layout.toggle(target)
        elif target == BUTTONS and (approval := self.approval):
            approval.click(text_at(self._frame[y], x - self.margin))
        elif (number := option_at(target)) is not None and (menu := self.completion.menu):
            menu.index = number
            self.press("tab")
        self.refresh()

    def _point(self, x: int, y: int) -> Point | None:
        found = self.viewport.at(y - self._top)
        return Point(found[0], max(x - self.margin, 0)) if found else None


def _overlay(frame: list[Line], dialog: list[Line], width: int, inner: int) -> list[Line]:
    """The dialog, over a dimmed copy of the screen."""
    shaded = [Line(tuple(styled(line.spans, "outside shaded"))) for line in frame]
    left, top = (width - inner) // 2, max((len(frame) - len(dialog)) // 3, 0)
    for y, line in enumerate(dialog[: len(frame)], top):
        before, _, after = split_at(flatten(shaded[y], width), left - 2, left + inner + 2)
        spans = (*pad(before, left), *line.spans, ("  ", ""), *after)
        shaded[y] = Line(spans, target=line.target)
    return shaded
