"""An interface that reads single keys: the draft, dialogs, and who gets which key."""

import asyncio
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from noircode.client.api import Client
from noircode.client.conversation import GATHER_SECONDS
from noircode.client.errors import ClientError
from noircode.client.sessions import Choice
from noircode.tui import commands, status
from noircode.tui.interface import Content, Interface, Options, content_lines
from noircode.tui.settings import Settings
from noircode.tui.theme import Theme
from noircode.tui.widgets.approval import Approval
from noircode.tui.widgets.completion import Completion
from noircode.tui.widgets.composer import Composer
from noircode.tui.widgets.dialogs import Dialog, Page, Picker, Question
from noircode.tui.widgets.editor import clean
from noircode.tui.widgets.history import Draft, recall
from noircode.tui.widgets.menu import Menu

NOTICE_SECONDS = 5
HOLD_SECONDS = 1
_PASTE = "paste"


class Notice(NamedTuple):
    text: str
    error: bool  # It stays until the user sends something or presses Esc.


class Desk(Interface):
    theme: Theme

    def __init__(self, client: Client, choice: Choice, settings: Settings) -> None:
        super().__init__(client, choice, settings)
        self.composer = Composer()
        self.completion = Completion(self)
        self.notices: list[Notice] = []
        self.watched: bool | None = None  # whether the terminal has the focus, if it says
        self._dialogs: list[Dialog[Any]] = []
        self._approval: Approval | None = None
        self._opening: asyncio.Future[None] | None = None  # a command that may be about to show a dialog
        self._held: deque[tuple[float, str, str]] = deque()
        self._due = False
        self._tick: asyncio.TimerHandle | None = None

    @abstractmethod
    def paint(self) -> None: ...

    @property
    def draft(self) -> str:
        return self.composer.draft.unfolded()

    @draft.setter
    def draft(self, text: str) -> None:
        self.composer.set(clean(text))
        self.refresh()

    @property
    def dialog(self) -> Dialog[Any] | None:
        return next((dialog for dialog in reversed(self._dialogs) if not dialog.result.done()), None)

    @property
    def approval(self) -> Approval | None:
        """Each request gets its own, so that the focus never carries over to one that has not been seen."""
        if not (request := self.request):
            self._approval = None
        elif not self._approval or self._approval.request["id"] != request["id"]:
            self._approval = Approval(self, request)
        return self._approval

    async def show[T](self, dialog: Dialog[T]) -> T | None:
        self._dialogs.append(dialog)
        self.refresh()
        try:
            return await dialog.result
        finally:
            self._dialogs.remove(dialog)
            self.refresh()

    async def choose[T](
        self, title: str, options: Options[T], actions: Mapping[str, str], query: str = ""
    ) -> tuple[T, str] | None:
        return await self.show(Picker(title, Menu(self, options), actions, query))

    async def ask(self, title: str, text: str = "", *, about: str = "", secret: bool = False) -> str | None:
        return await self.show(Question(title, text, about, secret))

    async def page(self, title: str, content: Content) -> None:
        await self.show(Page(title, partial(content_lines, content)))

    def notify(self, text: str, *, error: bool = False) -> None:
        notice = Notice(text, error)
        self.notices = [*(old for old in self.notices if old.error and old != notice), notice]
        if not error:
            asyncio.get_running_loop().call_later(NOTICE_SECONDS, self._withdraw, notice)
        self.refresh()

    def _withdraw(self, notice: Notice) -> None:
        self.notices = [other for other in self.notices if other is not notice]
        self.refresh()

    def refresh(self) -> None:
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_soon(self._paint_now)

    def _paint_now(self) -> None:
        self._release_keys()
        self._due = False
        if self._tick:
            self._tick.cancel()
        if self.finished.is_set():
            return
        began = time.thread_time()
        self.paint()
        # A block that is slow to lay out is drawn less often, which leaves the keyboard its time.
        pace = self.conversation.gather_seconds
        self.conversation.gather_seconds = min(max(GATHER_SECONDS, 4 * (time.thread_time() - began), pace * 0.8), 1)
        if status.is_ticking(self.conversation):
            self._tick = asyncio.get_running_loop().call_later(status.TICK_SECONDS, self.refresh)

    def stop(self) -> None:
        """An unsent draft is one Up away the next time."""
        self.composer.take()
        self.finished.set()
        super().stop()

    def press(self, key: str, character: str = "") -> None:
        self._held.append((time.monotonic() + HOLD_SECONDS, key, character))
        self._release_keys()
        if self._held:
            asyncio.get_running_loop().call_later(HOLD_SECONDS, self.refresh)
        self.refresh()

    def _release_keys(self) -> None:
        """Keys typed ahead of a dialog, or of its results, wait a moment so as to land where they were meant."""
        while self._held:
            deadline, key, character = self._held[0]
            if time.monotonic() >= deadline:
                self._opening = None
            elif self._too_early_for(key):
                return
            self._held.popleft()
            if key == _PASTE:
                self._paste(character)
            else:
                self.attempt(self._route, key, character)
            self.completion.update()

    def _too_early_for(self, key: str) -> bool:
        if dialog := self.dialog:
            return dialog.is_loading(key)
        menu = self.completion.menu
        return bool((self._opening and not self._opening.done()) or (key == "tab" and menu and menu.searching))

    def _route(self, key: str, character: str) -> None:
        if isinstance(self.dialog, Page) and character == "/":  # A page takes no text, and a command must not be lost.
            self.dialog.close()
        if dialog := self.dialog:
            dialog.close() if key in ("escape", "ctrl+c") else dialog.press(key, character)
        elif ((approval := self.approval) and approval.focused and approval.press(key)) or self.completion.press(key):
            return
        elif not character and (bound := self._bound_to(key)):
            self._opening = None
            if work := bound.run(self, ""):
                self._opening = self.spawn(work)
        else:
            self.composer.press(key, character)

    def _bound_to(self, key: str) -> commands.Command | None:
        """The user's own bindings come before the defaults."""
        names = sorted(self.commands, key=lambda name: name not in self.settings.keys)
        return next((self.commands[n] for n in names if key in self.keys_of(n) and self.commands[n].when(self)), None)

    def paste(self, text: str) -> None:
        self.press(_PASTE, text)

    def _paste(self, text: str) -> None:
        if approval := self.approval:
            approval.focused = False
        (self.dialog or self.composer).paste(text)

    def put_back(self, text: str) -> None:
        """With its pastes folded again, or their `@names` would become attachments."""
        typed = (draft for draft in reversed(recall()) if draft.pastes and draft.unfolded().rstrip() == text)
        self.composer.restore(next(typed, Draft(text, {})))

    def send_draft(self, delivery: str) -> None:
        if self.draft.strip():
            self.notices = []
            sending = self.spawn(self._send(draft := self.composer.take(), delivery))
            self._opening = sending if draft.text.startswith("/") else None

    async def _send(self, draft: Draft, delivery: str) -> None:
        try:
            await self.send(draft.unfolded(), delivery, draft.text)
        except ClientError:
            if draft.text.strip() not in (f"/{name}" for name in self.commands):  # There is nothing in it to correct.
                self.composer.restore(draft)
            raise
