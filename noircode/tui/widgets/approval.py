"""A permission request. It takes no key until the user moves to it, and no letter ever answers it."""

from functools import partial
from typing import TYPE_CHECKING

from noircode.client.calls import request_title
from noircode.tui.render.lines import BLANK, Line, Span, box, prose, row
from noircode.tui.render.requests import request_lines, saved_patterns
from noircode.tui.widgets.dialogs import Scroller

if TYPE_CHECKING:
    from noircode.protocol.sessions import PermissionRequest
    from noircode.tui.interface import Interface

BUTTONS = "buttons"
_LABELS = {"once": "Allow once", "always": "Always", "reject": "Reject", "explain": "Reject with a reason"}
_SHORT_LABELS = {"once": "Once", "always": "Always", "reject": "No", "explain": "No, but…"}
_SNUG_HEIGHT = 20
_MOVES = {"left": -1, "shift+tab": -1, "right": 1, "tab": 1}


class Approval:
    def __init__(self, ui: Interface, request: PermissionRequest) -> None:
        self._ui, self.request = ui, request
        self.focused = False
        self._choices = [choice for choice in _LABELS if choice != "always" or request.get("save")]
        self._index = 0
        self._scroller = Scroller(partial(request_lines, request, ui.conversation.directory))

    def press(self, key: str) -> bool:
        """Any other key hands the keyboard back to the draft."""
        if key in _MOVES:
            self._index = (self._index + _MOVES[key]) % len(self._choices)
        elif key == "enter":
            self.focused = False
            self._ui.spawn(self._answer(self._choices[self._index]))
        elif not self._scroller.press(key):
            self.focused = False
            return key == "escape"
        return True

    def click(self, label: str) -> None:
        """The first click only selects: it may have been meant to raise the window."""
        for index, choice in enumerate(self._choices):
            if label.strip() in (_LABELS[choice], _SHORT_LABELS[choice]):
                if self.focused and index == self._index:
                    self.press("enter")
                else:
                    self.focused, self._index = True, index

    async def _answer(self, choice: str) -> None:
        if choice == "explain":
            if (reason := await self._ui.ask("Reject", about="What should it do instead?")) is not None:
                await self._ui.answer(self.request, "reject", reason)
        else:
            await self._ui.answer(
                self.request, "once" if choice == "once" else "always" if choice == "always" else "reject"
            )

    def lines(self, width: int, height: int) -> list[Line]:
        ui, inner = self._ui, width - 4
        title = [(request_title(self.request), "accent bold")]
        if self.request["sessionID"] != ui.conversation.id:
            title.append((" · from a subagent", "muted"))
        if (waiting := len(ui.conversation.transcript.permissions)) > 1:
            title.append((f" · 1 of {waiting}", "muted"))
        saves = []
        if self.focused and self._choices[self._index] == "always":
            saves = prose(f"From now on in this project: {saved_patterns(self.request)}", inner, "warn")
        air = [BLANK] * (height > _SNUG_HEIGHT)
        if air and not self.focused:
            height = max(_SNUG_HEIGHT, height * 2 // 3)  # What led to it stays in sight.
        body = [*air, *self._scroller.lines(inner, max(height - 4 - len(air) - len(saves), 1))]
        position = self._scroller.position
        gap = row([], inner, [(f"↑↓ {position}", "warn")]) if position else BLANK
        buttons, hint = self._buttons(_LABELS if inner >= 68 else _SHORT_LABELS), self._hint()
        footer = row(buttons, inner, hint) if inner >= 46 else row(buttons if self.focused else hint, inner)
        return box([*body, gap, *saves, footer._replace(target=BUTTONS)], width, title, "accent")

    def _buttons(self, labels: dict[str, str]) -> list[Span]:
        spans: list[Span] = []
        for number, choice in enumerate(self._choices):
            role = "faint" if not self.focused else "button" if number == self._index else "raised"
            spans += [(f" {labels[choice]} ", role), (" ", "")]
        return spans

    def _hint(self) -> list[Span]:
        if self.focused:
            return [("← → enter", "faint")]
        return [(self._ui.key_of("answer") or "/allow", "accent bold"), (" to answer", "")]
