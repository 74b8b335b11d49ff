"""A list above a preview of its chosen row."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from noircode.client.errors import ClientError
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import BLANK, Line, Span, hints, prose, row
from noircode.tui.widgets.dialogs import Dialog, Scroller
from noircode.tui.widgets.menu import Menu, option_at

Render = Callable[[int], list[Line]]
RELOAD_SECONDS = 1
_LIST_ROWS = 10
_SCROLLS = {"pageup": "pageup", "pagedown": "pagedown", "left": "pageup", "right": "pagedown"}


@dataclass
class Listing[T]:
    title: str
    options: list[Option[T]]
    preview: Callable[[T], Awaitable[Render]]
    actions: Mapping[str, str] = field(default_factory=dict)  # by key, which may be `enter`
    about: str = ""
    switch: Callable[[T], Option[T]] | None = None  # Space changes a row into what this gives.
    reload: Callable[[], Awaitable[list[Option[T]]]] | None = None  # keeps the rows and the preview current
    rows: int = 5  # that the preview has at least
    tail: bool = False  # The preview starts at its end.


async def browse[T](ui: Interface, listing: Listing[T]) -> tuple[T, str] | None:
    """The row and the name of the action that the user chose."""
    if isinstance(ui, Desk):
        return await ui.show(Browser(ui, listing))
    while chosen := await ui.choose(listing.title, listing.options, listing.actions):
        if chosen[1]:
            return chosen
        label = next(option.label for option in listing.options if option.value is chosen[0])
        await ui.page(label, await listing.preview(chosen[0]))
        if listing.reload:
            listing.options = await listing.reload()
    return None


class Browser[T](Dialog[tuple[T, str]]):
    max_width = 120

    def __init__(self, ui: Interface, listing: Listing[T]) -> None:
        super().__init__(listing.title)
        self._ui, self._listing, self._menu = ui, listing, Menu(ui, listing.options)
        self._menu.search("")
        self._scroller = Scroller(lambda _: [])
        self._moved = asyncio.Event()
        self._scrolled = False
        self._typing = False  # A sentence meant for the draft decides nothing with its spaces or its Enter.
        self._rows = listing.rows  # of the preview. It never shrinks, so that the list holds still.
        self.result.add_done_callback(lambda _: self._moved.set())
        ui.spawn(self._follow())

    async def _follow(self) -> None:
        """One preview is fetched at a time, and then that of the latest row."""
        reload = self._listing.reload
        while not self.result.done():
            self._moved.clear()
            if not self._scrolled:
                self._scroller = Scroller(await self._preview())
            self._ui.refresh()
            try:
                await asyncio.wait_for(self._moved.wait(), RELOAD_SECONDS if reload else None)
            except TimeoutError:
                if reload and (options := await reload()):
                    self._menu.options, self._menu.index = options, min(self._menu.index, len(options) - 1)

    async def _preview(self) -> Render:
        try:
            return await self._listing.preview(self._menu.options[self._menu.index].value)
        except ClientError as error:
            message = str(error)
            return lambda width: prose(message, width, "bad")

    def press(self, key: str, character: str) -> None:
        menu, listing = self._menu, self._listing
        value = menu.options[menu.index].value
        if (character and key != "space") or (self._typing and key in ("space", "enter")):
            self._typing = key != "enter"
            return
        self._typing = False
        if key in listing.actions:
            self.close((value, listing.actions[key]))
        elif key == "space" and listing.switch:
            menu.options[menu.index] = listing.switch(value)
        elif self._scroller.press(_SCROLLS.get(key, key if key in ("home", "end") else "")):
            self._scrolled = not (listing.tail and key == "end")
        elif menu.press(key):
            self._move_to(menu.index)

    def click(self, target: str) -> None:
        if (number := option_at(target)) is not None:
            self._move_to(number)

    def _move_to(self, index: int) -> None:
        self._menu.index, self._scrolled = index, False
        self._moved.set()

    def body(self, width: int, height: int) -> list[Line]:
        about = [*prose(self._listing.about, width, "muted"), BLANK] if self._listing.about else []
        head = [*about, *self._menu.lines(width, max(min((height - len(about)) // 3, _LIST_ROWS), 1))]
        room = max(height - len(head) - 1, 1)
        lines = self._scroller.lines(width, room)
        if self._listing.tail and not self._scrolled:
            self._scroller.press("end")
            lines = self._scroller.lines(width, room)
        self._rows = min(max(self._rows, len(lines)), room)
        label = f" ←→ {self._scroller.position} " if self._scroller.position else ""
        rule = row([("─" * (width - len(label) - 2), "edge"), (label, "faint"), ("──", "edge")], width)
        return [*head, rule, *lines, *[BLANK] * (self._rows - len(lines))]

    def hints(self) -> list[Span]:
        listing = self._listing
        switch = ("space" if listing.switch else "", "change")
        return hints(switch, *listing.actions.items(), ("esc", "cancel" if listing.switch else "close"))

    def position(self) -> list[Span]:
        count = len(self._menu.options)
        return [(f"↑↓ {self._menu.index + 1}/{count}", "faint")] if count > 1 else []
