"""Pick from a list, type a text, read a page."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from noircode.tui.render.lines import BLANK, Line, Span, box, hints, indent, inset, prose, row
from noircode.tui.widgets.editor import Editor, clean
from noircode.tui.widgets.menu import Menu, option_at

_PROMPT = [("› ", "accent")]
_LIST_ROWS = 14
_SHORT_LIST = 5


class Dialog[T](ABC):
    max_width = 84

    def __init__(self, title: str) -> None:
        self.title = title
        self.result: asyncio.Future[T | None] = asyncio.get_running_loop().create_future()

    def close(self, result: T | None = None) -> None:
        if not self.result.done():
            self.result.set_result(result)

    def lines(self, width: int, height: int) -> list[Line]:
        title = prose(self.title, width - 6, "bright bold")
        heading = [*title, BLANK] if len(title) > 1 else []  # A long question is never cut short.
        body = self.body(width - 4, max(height - 4 - len(heading), 1))
        footer = row(self.hints(), width - 4, self.position())
        return box([*heading, *body, BLANK, footer], width, () if heading else title[0].spans, "faint")

    def position(self) -> list[Span]:
        return []

    def is_loading(self, key: str) -> bool:
        """Whether a key has to wait for something that is on its way."""
        return False

    def paste(self, text: str) -> None:
        self.press("", " ".join(clean(text).split("\n")))

    def click(self, target: str) -> None:  # noqa: B027
        """Most have nothing to click."""

    @abstractmethod
    def body(self, width: int, height: int) -> list[Line]: ...

    @abstractmethod
    def hints(self) -> list[Span]: ...

    @abstractmethod
    def press(self, key: str, character: str) -> None: ...


class Picker[T](Dialog[tuple[T, str]]):
    def __init__(self, title: str, menu: Menu[T], actions: Mapping[str, str], query: str) -> None:
        super().__init__(title)
        self._menu, self._actions, self._query = menu, actions, Editor(query)
        menu.search(query)
        self._rows = 1  # It grows but never shrinks, so that it holds still under the fingers.
        self._short = not menu.searching and len(menu.options) <= _SHORT_LIST

    def press(self, key: str, character: str) -> None:
        if key == "enter" or key in self._actions:
            if chosen := self._menu.chosen:
                self.close((chosen.value, self._actions.get(key, "")))
        elif not self._menu.press(key) and self._query.press(key, character):
            self._menu.search(self._query.text)

    def is_loading(self, key: str) -> bool:
        return self._menu.searching and key in ("enter", "up", "down", *self._actions)

    def click(self, target: str) -> None:
        if (number := option_at(target)) is not None:
            self._menu.index = number
            self.press("enter", "")

    def body(self, width: int, height: int) -> list[Line]:
        search = inset(self._query.lines(width - 2, 1, "Type to search"))
        head = [BLANK] if self._short and not self._query.text else [*search, Line((("─" * width, "edge"),))]
        room = max(min(height - len(head), _LIST_ROWS), 1)
        empty = "Searching…" if self._menu.searching else "Nothing matches." if self._query.text else ""
        lines = self._menu.lines(width, room) or [row([(f"  {empty}", "faint")], width)]
        self._rows = min(max(self._rows, len(lines)), room)
        return [*head, *lines, *[BLANK] * (self._rows - len(lines))]

    def hints(self) -> list[Span]:
        return hints(("enter", "choose"), *self._actions.items(), ("esc", "close"))

    def position(self) -> list[Span]:
        count = len(self._menu.options)
        return [(f"{self._menu.index + 1}/{count}", "faint")] if count > self._rows else []


class Question(Dialog[str]):
    def __init__(self, title: str, text: str, about: str, secret: bool) -> None:
        super().__init__(title)
        self._editor, self._about, self._secret = Editor(clean(text)), about, secret

    def press(self, key: str, character: str) -> None:
        if key == "enter":
            self.close(self._editor.text.strip())
        else:
            self._editor.press(key, character)

    def body(self, width: int, height: int) -> list[Line]:
        shown = self._editor
        if self._secret:
            shown = Editor("•" * len(self._editor.text))
            shown.cursor = self._editor.cursor
        about = [*prose(self._about, width, "muted"), BLANK] if self._about else []
        return [BLANK, *about, *indent(shown.lines(width - 2, max(min(height - len(about) - 1, 5), 1)), _PROMPT)]

    def hints(self) -> list[Span]:
        return hints(("enter", "confirm"), ("esc", "cancel"))


class Scroller:
    """Lines that may not all fit, laid out once for each width."""

    def __init__(self, render: Callable[[int], list[Line]]) -> None:
        self._render, self._width = render, 0
        self._lines: list[Line] = []
        self._top, self._height = 0, 1

    def press(self, key: str) -> bool:
        everything, page = len(self._lines), max(self._height - 1, 1)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page, "home": -everything, "end": everything}
        self._top = max(min(self._top + steps.get(key, 0), everything - self._height), 0)
        return key in steps

    def lines(self, width: int, height: int) -> list[Line]:
        if width != self._width:
            self._width, self._lines = width, self._render(width)
        self._height = height
        self.press("")
        return self._lines[self._top : self._top + height]

    @property
    def position(self) -> str:
        """Empty when everything shows."""
        count = len(self._lines)
        return f"{self._top + 1}–{self._top + self._height} of {count:,} lines" if count > self._height else ""


class Page(Dialog[None]):
    max_width = 110

    def __init__(self, title: str, render: Callable[[int], list[Line]]) -> None:
        super().__init__(title)
        self._scroller = Scroller(render)

    def press(self, key: str, character: str) -> None:
        if key in ("enter", "q"):
            self.close()
        self._scroller.press({"space": "pagedown", "j": "down", "k": "up"}.get(key, key))

    def body(self, width: int, height: int) -> list[Line]:
        return [BLANK, *self._scroller.lines(width, max(height - 1, 1))]

    def hints(self) -> list[Span]:
        return hints(("↑↓" if self._scroller.position else "", "scroll"), ("esc", "close"))

    def position(self) -> list[Span]:
        return [(self._scroller.position, "faint")]
