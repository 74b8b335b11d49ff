"""A list with one row chosen, which typing narrows."""

from typing import TYPE_CHECKING

from noircode.tui.options import Option, narrow
from noircode.tui.render.lines import Line, cells, row

if TYPE_CHECKING:
    from noircode.tui.interface import Interface, Options

_MOVES = {"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1}
_JUMPS = {"pageup": -10, "pagedown": 10}


def option_at(target: str) -> int | None:
    """The number of the option that a line belongs to."""
    return int(target.split()[1]) if target.startswith("option ") else None


class Menu[T]:
    def __init__(self, ui: Interface, source: Options[T]) -> None:
        self._ui, self._source = ui, source
        self.options: list[Option[T]] = []
        self.index, self._top = 0, 0
        self.query: str | None = None
        self.searching = False

    @property
    def chosen(self) -> Option[T] | None:
        return self.options[self.index] if self.options and not self.searching else None

    def search(self, query: str) -> None:
        """One search runs at a time, and then one for the latest text."""
        if query != self.query:
            self.query = query
            if not callable(self._source):
                self._offer(narrow(self._source, query))
            elif not self.searching:
                self.searching = True
                self._ui.spawn(self._fetch())

    async def _fetch(self) -> None:
        assert callable(self._source)
        try:
            asked = None
            while asked != self.query:
                asked = self.query
                self._offer(list(await self._source(asked or "")))
                self._ui.refresh()
        finally:
            self.searching = False

    def _offer(self, options: list[Option[T]]) -> None:
        self.options = options
        self.index = 0 if self.query else next((n for n, option in enumerate(options) if option.current), 0)

    def press(self, key: str) -> bool:
        if self.options and key in _MOVES:
            self.index = (self.index + _MOVES[key]) % len(self.options)
        elif self.options and key in _JUMPS:
            self.index = min(max(self.index + _JUMPS[key], 0), len(self.options) - 1)
        else:
            return False
        return True

    def lines(self, width: int, height: int) -> list[Line]:
        self._top = max(min(self._top, self.index, len(self.options) - height), self.index - height + 1, 0)
        shown = self.options[self._top : self._top + height]
        column = min(max((cells(option.label) for option in shown if option.detail), default=0), width // 2)
        lines = []
        for number, option in enumerate(shown, self._top):
            chosen = number == self.index
            left = [
                ("› " if chosen else "  ", "accent"),
                (option.label, "accent" if option.current else "bright" if chosen else ""),
                (
                    " " * (max(column - cells(option.label), 0) + 2) + option.detail if option.detail else "",
                    "muted" if chosen else "faint",
                ),
            ]
            right = [(f"{option.note} ", option.note_role)] if option.note else []
            lines.append(row(left, width, right, "chosen" if chosen else "")._replace(target=f"option {number}"))
        return lines
