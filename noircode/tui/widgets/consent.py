"""Something to read, and then to accept or not. No comes first, and no letter answers."""

from collections.abc import Callable

from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.render.lines import BLANK, Line, Span
from noircode.tui.widgets.dialogs import Dialog, Scroller


async def consent(ui: Interface, title: str, render: Callable[[int], list[Line]], no: str, yes: str) -> bool:
    if isinstance(ui, Desk):
        return bool(await ui.show(Consent(title, render, no, yes)))
    await ui.page(title, render)
    return await ui.confirm(title, yes)


class Consent(Dialog[bool]):
    max_width = 100

    def __init__(self, title: str, render: Callable[[int], list[Line]], no: str, yes: str) -> None:
        super().__init__(title)
        self._scroller, self._labels, self._yes = Scroller(render), (no, yes), False

    def press(self, key: str, character: str) -> None:
        if key == "enter":
            self.close(self._yes)
        elif not self._scroller.press(key):
            self._yes = key == "right"

    def body(self, width: int, height: int) -> list[Line]:
        return [BLANK, *self._scroller.lines(width, max(height - 1, 1))]

    def hints(self) -> list[Span]:
        no, yes = ((f" {label} ", "button" if n == self._yes else "raised") for n, label in enumerate(self._labels))
        return [no, (" ", ""), yes, ("   ← → enter", "faint")]

    def position(self) -> list[Span]:
        return [(f"↑↓ {self._scroller.position}", "warn")] if self._scroller.position else []
