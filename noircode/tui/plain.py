"""For screen readers and pipes: whole lines in, whole lines out, and nothing is ever redrawn."""

import asyncio
import os
import re
import select
import signal
import sys
import termios
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext

from noircode.client.api import Client
from noircode.client.calls import request_title
from noircode.client.opening import Opening
from noircode.client.place import short_path
from noircode.client.sessions import Choice
from noircode.client.threads import in_thread
from noircode.protocol.events import Event
from noircode.protocol.models import model_name
from noircode.protocol.text import printable
from noircode.tui.interface import Content, Interface, Options, content_lines
from noircode.tui.options import narrow
from noircode.tui.printer import Printer
from noircode.tui.render.lines import Line
from noircode.tui.render.requests import request_lines, saved_patterns
from noircode.tui.settings import Settings
from noircode.tui.terminal import emit
from noircode.tui.widgets.editor import clean

WIDTH = 2000  # The terminal does the wrapping.
PAGE_WIDTH = 120  # for what is set in columns
LISTED = 20
PASTE_SECONDS = 0.03
SENDING_SECONDS = 5  # how long the end of input waits for a prompt to be stored
_WORDS = {
    ("✓ ", "good"): "Done: ",
    ("✗ ", "bad"): "Failed: ",
    ("○ ", "faint"): "Not run: ",
    ("▎ ", "accent"): "You: ",
    ("▎ ", "bad outside"): "Error: ",
    ("! ", "accent"): "You ran: ",
    (" │ ", "edge"): "; ",
}
_DRAWING = re.compile(r"[\u2500-\u25ff]+ ?")


def spoken(line: Line) -> str:
    """Words for the marks that mean something, and no box drawing."""
    return "".join(_WORDS.get(span, "" if _DRAWING.fullmatch(span[0]) else span[0]) for span in line.spans).rstrip()


class Plain(Interface):
    def __init__(self, client: Client, choice: Choice, settings: Settings) -> None:
        super().__init__(client, choice, settings)
        self._printer = Printer(self.conversation, self.layout)
        self._asked: asyncio.Future[str] | None = None
        self._announced = self._using = ""
        self._draft = ""

    async def run(self, opening: Future[Opening]) -> None:
        self.quit_on_signals()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._cancel)
        self.start(opening)
        self.spawn(self._read())
        await self.finished.wait()
        self.stop()

    def _cancel(self) -> None:
        if self.conversation.running and not self.conversation.stalled:
            self.spawn(self.conversation.call("POST", "interrupt"))
        else:
            self.quit()

    @property
    def draft(self) -> str:
        return self._draft

    @draft.setter
    def draft(self, text: str) -> None:
        self._draft = text
        self._say(f"Draft: {text}\nEnter sends it with what you add; /discard drops it." if text else "No draft.")

    async def _read(self) -> None:
        await self.ready.wait()
        while (text := await self._next_input()) is not None:
            if self._asked and not self._asked.done():
                self._asked.set_result(text.strip())
            elif text.startswith("/"):
                self.spawn(self.send(text))
            else:
                text, self._draft = f"{self._draft} {text}".rstrip() if self._draft else text, ""
                if text.strip():
                    self.spawn(self.send(text))
        if not self._asked and (sending := self._tasks - {asyncio.current_task()}):
            await asyncio.wait(sending, timeout=SENDING_SECONDS)
        self.quit()

    async def _next_input(self) -> str | None:
        """Lines that arrive together are one paste. It reads only once there is input, so an editor gets its own."""
        data, descriptor = b"", sys.stdin.fileno()
        while await in_thread(_readable, descriptor, PASTE_SECONDS if data.endswith(b"\n") else None):
            if not _readable(descriptor, 0):
                continue
            if not (more := os.read(descriptor, 2**16)):
                break
            data += more
        return clean(data.decode(errors="replace")).rstrip("\n") if data else None

    async def _line(self) -> str:
        self._asked = asyncio.get_running_loop().create_future()
        try:
            return await self._asked
        finally:
            self._asked = None

    async def choose[T](
        self, title: str, options: Options[T], actions: Mapping[str, str], query: str = ""
    ) -> tuple[T, str] | None:
        while True:
            found = await options(query) if callable(options) else narrow(options, query)
            shown = found[:LISTED]
            self._say(title + (f", {len(shown)} of {len(found)}" if len(found) > LISTED else ""))
            for number, option in enumerate(shown, 1):
                parts = (option.label, option.detail, option.note, "current" * option.current)
                self._say(f"{number}. {', '.join(filter(None, parts))}")
            then = f" (then {' or '.join(actions.values())}, if you like)" if actions else ""
            self._say(f"Type a number{then}, words to search, or nothing to cancel.")
            if not (query := await self._line()):
                return None
            first, _, action = query.partition(" ")
            if first in map(str, range(1, len(shown) + 1)) and action in ("", *actions.values()):
                return shown[int(first) - 1].value, action

    async def ask(self, title: str, text: str = "", *, about: str = "", secret: bool = False) -> str | None:
        with _unechoed() if secret else nullcontext():
            self._say(
                "\n".join(filter(None, [title, about, text and f"Now: {text}", "Type it, or nothing to cancel."]))
            )
            return await self._line() or None

    async def page(self, title: str, content: Content) -> None:
        self._say(title)
        self._print(content_lines(content, WIDTH if isinstance(content, str) else PAGE_WIDTH))

    def notify(self, text: str, *, error: bool = False) -> None:
        self._say(f"Error: {text}" if error else text)

    def write(self, sequence: str) -> None:
        if sys.stdout.isatty():
            emit(sequence)

    def suspended(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _session_changed(self) -> None:
        self._printer = Printer(self.conversation, self.layout)
        title = self.conversation.session.get("title", "NoirCode")
        self._say(f"{title}, in {short_path(self.conversation.directory)}. Type a message, or /help.")

    def _notice(self, event: Event) -> None:
        super()._notice(event)
        data = event["data"]
        self._printer.notice(event)
        if event["type"] == "session.retry.scheduled":
            self._say(f"Retry {data['attempt']}: {data['error']['message']}")
        elif event["type"] == "session.execution.succeeded" and data["sessionID"] == self.conversation.id:
            self.refresh()
            self._say("Finished.")

    def refresh(self) -> None:
        self.layout.resize(WIDTH)
        self._print(self._printer.advance()[0])
        using = f"Using {self.agent}, {model_name(self.model) if self.model else 'and no model: see /connect'}."
        if self.ready.is_set() and using != self._using:
            self._using = using
            self._say(using)
        request, conversation, news = self.request, self.conversation, self.conversation.stalled
        if (announcing := request["id"] if request else news) != self._announced:
            self._announced = announcing
            if request:
                self._say(request_title(request))
                self._print(request_lines(request, conversation.directory, WIDTH))
                always = f", /always for {saved_patterns(request)}" if request.get("save") else ""
                self._say(f"Type /allow{always}, or /reject and a reason.")
            elif news:
                self._say(news)

    def _print(self, lines: list[Line]) -> None:
        for line in lines:
            if (text := spoken(line)) or not line.text.strip():
                self._say(text)

    def _say(self, text: str) -> None:
        emit(printable(text) + "\n")


def _readable(descriptor: int, seconds: float | None) -> bool:
    return bool(select.select([descriptor], [], [], seconds)[0])


@contextmanager
def _unechoed() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    before, quiet = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
