"""The inline interface: finished lines go to the scrollback, and only a few rows below them are redrawn."""

import asyncio
import os
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial

from rich.console import Console
from textual import constants

from noircode.client.api import Client
from noircode.client.opening import Opening
from noircode.client.place import short_path
from noircode.client.sessions import Choice
from noircode.protocol.events import Event
from noircode.tui.desk import Desk
from noircode.tui.footer import footer_lines
from noircode.tui.interface import Content, content_lines
from noircode.tui.keyboard import Keyboard, hand_to, tune_textual
from noircode.tui.printer import Printer
from noircode.tui.render.lines import BLANK, Line, flatten, hints, inset, row, shorten, width_of
from noircode.tui.settings import Settings
from noircode.tui.terminal import at_once, emit
from noircode.tui.theme import Theme
from noircode.tui.welcome import greeting, tips

LIVE_ROWS = 8
MIN_WIDTH = 24
_MODES_ON = "\x1b[?25l\x1b[?2004h\x1b[?1004h"  # no cursor, marked pastes, focus reports
_MODES_OFF = "\x1b[?1004l\x1b[?2004l\x1b[?25h"
_ERASE = "\r\x1b[K\x1b7\x1b[B\x1b[J\x1b8"  # Erasing from the very corner makes tmux save the screen as history.


class Mini(Desk):
    """Between paints the cursor rests at the top of the live rows, so a reflow cannot lose track of them."""

    def __init__(self, client: Client, choice: Choice, settings: Settings) -> None:
        super().__init__(client, choice, settings)
        self.theme = Theme(settings.theme or "terminal", paints_page=False)
        self._printer = Printer(self.conversation, self.layout)
        self._console = Console(force_terminal=True, no_color=False)
        self._to_print: list[Line] = []
        self._live: list[str] = []

    async def run(self, opening: Future[Opening]) -> None:
        tune_textual()
        self._keyboard = Keyboard(sys.stdin.fileno(), partial(hand_to, self), self.quit)
        self._cooked = termios.tcgetattr(sys.stdin)
        self.quit_on_signals()
        asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, self._resized)
        self._take_terminal()
        try:
            self.start(opening)
            self.refresh()
            await self.finished.wait()
        finally:
            self.stop()
            self._leave_terminal()

    def write(self, sequence: str) -> None:
        emit(sequence)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        self._leave_terminal()
        try:
            yield
        finally:
            self._take_terminal()

    async def page(self, title: str, content: Content) -> None:
        """Into the scrollback, where the terminal can scroll and search it."""
        width = self.layout.width
        lines = content_lines(content, width - 2)
        self._to_print += [BLANK, row([("◆ ", "accent"), (title, "bold")], width), BLANK, *inset(lines)]
        self.refresh()

    def _take_terminal(self) -> None:
        tty.setraw(sys.stdin, termios.TCSANOW)
        self.write(_MODES_ON + ("" if constants.DISABLE_KITTY_KEY else "\x1b[>1u"))
        self._keyboard.start()

    def _leave_terminal(self) -> None:
        self._keyboard.stop()
        self._live = []
        self.write(_ERASE + ("" if constants.DISABLE_KITTY_KEY else "\x1b[<u") + _MODES_OFF)
        with suppress(termios.error):
            termios.tcsetattr(sys.stdin, termios.TCSANOW, self._cooked)

    def _resized(self) -> None:
        self._live = []
        self.refresh()

    def _session_changed(self) -> None:
        self._printer, width = Printer(self.conversation, self.layout), self._size()[0]
        title = self.conversation.session.get("title", "NoirCode")
        where = f"  {short_path(self.conversation.directory)}"
        self._to_print += [BLANK, row([("◆ ", "accent"), (title, "bold"), (where, "faint")], width)]
        if self.conversation.earlier:
            self._to_print.append(row([("  Earlier messages are in the full-screen interface.", "faint")], width))

    def _notice(self, event: Event) -> None:
        super()._notice(event)
        self._printer.notice(event)

    def _size(self) -> tuple[int, int]:
        columns, rows = os.get_terminal_size(sys.stdin.fileno())
        return max((columns or 80) - 1, MIN_WIDTH), max((rows or 24) - 1, 5)

    def paint(self) -> None:
        width, height = self._size()
        self.layout.resize(width)
        finished, open_lines = self._printer.advance()
        printed, self._to_print = [*self._to_print, *finished], []
        if dialog := self.dialog:
            footer = [BLANK, *dialog.lines(min(dialog.max_width, width), height - 1)]
        else:
            footer = [*self._greeting(width), *footer_lines(self, width, height)][-height:]
        room = min(LIVE_ROWS, height - len(footer))
        live = [self._ansi(line, width) for line in [*(open_lines[-room:] if room > 0 else []), *footer]]
        if printed or live != self._live:
            known = [] if printed else self._live
            output = ("" if known else _ERASE) + "".join(self._ansi(line, width, True) + "\r\n" for line in printed)
            rows = ("" if known[n : n + 1] == [text] else f"\x1b[K{text}" for n, text in enumerate(live))
            # Without wrapping, a row drawn for a width that has just changed still takes one row.
            output += "\x1b[?7l" + "\r\n".join(rows) + "\x1b[?7h\r"
            output += "\x1b7\x1b[B\x1b[J\x1b8" * (len(known) > len(live)) + f"\x1b[{len(live) - 1}A"
            self.write(at_once(output))
            self._live = live

    def _greeting(self, width: int) -> list[Line]:
        if self.conversation.id:
            return []
        offered = tips(self)[:3]
        while width_of(hints(*offered)) > width - 2:
            offered.pop()
        return inset([BLANK, row([greeting(self)], width - 2), row(hints(*offered), width - 2)])

    def _ansi(self, line: Line, width: int, whole: bool = False) -> str:
        coloured = line.fill and self.theme.style(line.fill).bgcolor
        spans = flatten(line, width) if coloured else line.spans if whole else shorten(line.spans, width)
        system = self._console._color_system
        return "".join(self.theme.style(role).render(text, color_system=system) for text, role in spans)
