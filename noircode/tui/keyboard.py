"""Read a terminal on the event loop, with Textual's parser: no thread, and no polling while idle."""

import asyncio
import codecs
import os
import re
from collections.abc import Callable, Iterator

from textual import constants, events
from textual._keyboard_protocol import MODIFIER_FUNCTIONAL_KEYS
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, IS_ITERM, XTermParser
from textual.message import Message

from noircode.protocol.text import printable
from noircode.tui.desk import Desk

ESCAPE_SECONDS = 0.025  # how long a lone Esc waits to become a sequence
LONG_READ = 200  # characters; an input method commits fewer
_TEXT = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]*")
_BREAK_WITHIN = re.compile(r"[\r\n][^\r\n]")


def tune_textual() -> None:
    """Not through the environment, which the user's commands inherit.

    With Kitty's keyboard protocol, iTerm2 loses or doubles what an input method commits.
    """
    vars(constants).update(ESCAPE_DELAY=ESCAPE_SECONDS, DISABLE_KITTY_KEY=constants.DISABLE_KITTY_KEY or IS_ITERM)


class Decoder:
    """Bytes to events. Several lines in one read are a paste, marked or not: nobody types that fast."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._parser = XTermParser()
        self._paste: list[str] | None = None
        self._marked = False
        self._held = ""  # what may be the start of a marker

    def feed(self, data: bytes) -> Iterator[Message]:
        text, self._held = self._held + self._decode(data), ""
        while text:
            marker = BRACKETED_PASTE_END if self._marked else BRACKETED_PASTE_START
            before, found, text = text.partition(marker)
            if not found and (cut := before.rfind("\x1b")) >= 0 and marker.startswith(before[cut:]):
                before, self._held = before[:cut], before[cut:]
            yield from self._take(before)
            if found:
                yield from self._end_paste()
                self._marked = not self._marked

    def pause(self) -> Iterator[Message]:
        """Nothing has come for a moment."""
        if not self._marked:
            held, self._held = self._held, ""
            yield from self._end_paste()
            yield from [events.Key("escape", None)] if held == "\x1b" else self._take(held)
            yield from self._parser.tick()

    def _take(self, text: str) -> Iterator[Message]:
        burst = self._paste is not None or len(text) > LONG_READ or _BREAK_WITHIN.search(text)
        if text and (self._marked or (burst and _TEXT.fullmatch(text))):
            self._paste = self._paste or []
            self._paste.append(text)
        elif text:
            yield from self._end_paste()
            yield from [events.Key("alt+enter", None)] if text == "\x1b\r" else self._parser.feed(text)

    def _end_paste(self) -> Iterator[Message]:
        if pieces := self._paste:
            self._paste = None
            yield events.Paste("".join(pieces))


class Keyboard:
    def __init__(self, descriptor: int, deliver: Callable[[Message], object], hang_up: Callable[[], object]) -> None:
        self._descriptor, self._deliver, self._hang_up = descriptor, deliver, hang_up
        self._decoder, self._loop = Decoder(), asyncio.get_running_loop()
        self._pause: asyncio.TimerHandle | None = None

    def start(self) -> None:
        self._loop.add_reader(self._descriptor, self._read)

    def stop(self) -> None:
        self._loop.remove_reader(self._descriptor)

    def _read(self) -> None:
        try:
            data = os.read(self._descriptor, 2**16)
        except OSError:
            data = b""
        if not data:
            self.stop()
            self._hang_up()
        self._deliver_all(self._decoder.feed(data))
        if self._pause:
            self._pause.cancel()
        self._pause = self._loop.call_later(ESCAPE_SECONDS + 0.002, self._deliver_all, self._decoder.pause())

    def _deliver_all(self, messages: Iterator[Message]) -> None:
        for message in messages:
            self._deliver(message)


def hand_to(ui: Desk, message: Message) -> bool:
    """Give an interface a key, a paste or a change of focus. Say whether the message was one."""
    if isinstance(message, events.Key):
        typed = message.character or ""
        chord = any(modifier in message.key for modifier in ("ctrl+", "alt+", "super+"))
        if message.key not in MODIFIER_FUNCTIONAL_KEYS:  # Some terminals report Shift on its own.
            ui.press(message.key, "" if chord else printable(typed).strip("\t\n"))
    elif isinstance(message, events.Paste):
        ui.paste(message.text)
    elif isinstance(message, events.AppFocus | events.AppBlur):
        ui.watched = isinstance(message, events.AppFocus)
        ui.read_branch()
    else:
        return False
    return True
