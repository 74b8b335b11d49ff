"""The full screen on Textual: one widget on the line API, so that no change costs a layout."""

from concurrent.futures import Future

from rich.segment import Segment
from textual import events
from textual.app import App, ComposeResult
from textual.drivers.linux_driver import LinuxDriver
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from noircode.client.api import Client
from noircode.client.opening import Opening
from noircode.client.sessions import Choice
from noircode.tui.fullscreen import FullScreen
from noircode.tui.keyboard import Keyboard, hand_to, tune_textual
from noircode.tui.render.lines import Line, flatten, width_of
from noircode.tui.settings import Settings
from noircode.tui.terminal import at_once, emit


class Canvas(Widget):
    """Textual draws it whole, at the start and after a resize. Changed rows go straight to the terminal."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Canvas { width: 100%; height: 100%; }"

    def __init__(self, ui: FullScreen) -> None:
        super().__init__()
        self._ui = ui
        self._rows: list[Strip] = []
        self._strips: dict[Line, Strip] = {}  # of the last frame, which scrolling mostly reuses
        self._drawn_for: object = None

    def changes(self) -> str:
        """The sequence that brings the terminal up to date."""
        ui, (width, height) = self._ui, self.app.size
        frame = ui.frame(width, height)
        if (drawn_for := (width, height, ui.theme)) != self._drawn_for:
            self._drawn_for, self._strips, self._rows = drawn_for, {}, []
        self._strips = {line: self._strips.get(line) or self._strip(line, width) for line in frame}
        before, self._rows = self._rows, [self._strips[line] for line in frame]
        output = ""
        for y, strip in enumerate(self._rows):
            if y >= len(before) or strip is not before[y]:
                self._place_cursor(frame[y], y)
                output += _move_to(0, y) + strip.render(self.app.console)
        return output and output + _move_to(*self.app.cursor_position)

    def _strip(self, line: Line, width: int) -> Strip:
        margin, style = self._ui.margin, self._ui.theme.style
        spans = [(" " * margin, ""), *flatten(line, width - 2 * margin), (" " * margin, "")]
        return Strip([Segment(text, style(role)) for text, role in spans if text], width)

    def _place_cursor(self, line: Line, y: int) -> None:
        """The terminal's own, hidden one: an input method opens its window there."""
        for number, (_, role) in enumerate(line.spans):
            if "cursor" in role:
                self.app.cursor_position = Offset(self._ui.margin + width_of(line.spans[:number]), y)

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._drawn_for != (*self.app.size, self._ui.theme):
            self._ui.paint()
        blank = Strip.blank(crop.width)
        return [self._rows[y].crop(crop.x, crop.right) if y < len(self._rows) else blank for y in crop.line_range]

    async def on_event(self, event: events.Event) -> None:
        if not _hand_over(self._ui, event):
            await super().on_event(event)


def _move_to(x: int, y: int) -> str:
    return f"\x1b[{y + 1};{x + 1}H"


def _hand_over(ui: FullScreen, message: Message) -> bool:
    """As `hand_to`, with the mouse."""
    match message:
        case events.MouseScrollUp():
            ui.wheel(-1)
        case events.MouseScrollDown():
            ui.wheel(1)
        case events.MouseDown():
            ui.mouse_down(message.x, message.y)
        case events.MouseMove():
            ui.mouse_move(message.x, message.y)
        case events.MouseUp():
            ui.mouse_up(message.x, message.y)
        case _:
            return hand_to(ui, message)
    return True


class Driver(LinuxDriver):
    """Reads with `Keyboard`, which can tell an unmarked paste. Between a key and its echo is no queue or thread."""

    _app: NoirApp

    def send_message(self, message: Message) -> None:
        if not _hand_over(self._app.ui, message):
            super().send_message(message)

    def write(self, data: str) -> None:
        emit(data)

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._keyboard = Keyboard(self.fileno, self.process_message, self._app.exit)
        self._keyboard.start()

    def _sigcont_application(self, *_: object) -> None:
        """A closing terminal sends SIGCONT too, and starting afresh in the middle of stopping would deadlock."""
        if self._must_signal_resume:
            super()._sigcont_application()

    def run_input_thread(self) -> None:
        """There is none."""

    def disable_input(self) -> None:
        self._keyboard.stop()
        super().disable_input()

    def use_mouse(self, wanted: bool) -> None:
        self._disable_mouse_support()
        self._mouse = wanted
        self._enable_mouse_support()


class NoirApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    CSS = "Screen { overflow: hidden; }"

    def __init__(self, client: Client, choice: Choice, settings: Settings, opening: Future[Opening]) -> None:
        tune_textual()
        super().__init__(driver_class=Driver, ansi_color=True)
        self.ui, self._opening = FullScreen(client, choice, settings, self), opening
        self._canvas = Canvas(self.ui)

    def compose(self) -> ComposeResult:
        yield self._canvas

    def on_mount(self) -> None:
        self.ui.start(self._opening)
        if not self.is_headless:
            self.ui.quit_on_signals()
        self.run_worker(self._exit_when_finished())

    async def _exit_when_finished(self) -> None:
        await self.ui.finished.wait()
        self.exit()

    def on_unmount(self) -> None:
        self.ui.stop()

    async def on_event(self, event: events.Event) -> None:
        if not hand_to(self.ui, event):
            await super().on_event(event)

    def paint(self) -> None:
        if self._canvas.is_attached and (changes := self._canvas.changes()):
            self.write(at_once(changes))

    def write(self, sequence: str) -> None:
        if self._driver:
            self._driver.write(sequence)

    def use_mouse(self, wanted: bool) -> None:
        if isinstance(self._driver, Driver):
            self._driver.use_mouse(wanted)
