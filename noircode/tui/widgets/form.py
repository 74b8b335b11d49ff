"""Answer the agent's questions: pick one, pick several, or write."""

import re
from typing import TYPE_CHECKING

from noircode.tui.render.lines import BLANK, Line, Span, hints, indent, prose, quoting, row, wrap
from noircode.tui.widgets.dialogs import Dialog
from noircode.tui.widgets.editor import Editor
from noircode.tui.widgets.menu import option_at

if TYPE_CHECKING:
    from noircode.protocol.sessions import FormField
    from noircode.tui.interface import Interface

Answer = str | list[str]
_NUMBERS = re.compile(r"[0-9]{1,3}([, ]+[0-9]{1,3})*")


class Entry:
    """One field, as far as it has been filled in. The row after its options is for writing."""

    def __init__(self, field: FormField) -> None:
        self.field, self.options = field, field.get("options", [])
        self.several = field["type"] == "multiselect"
        self.editor = Editor() if field.get("custom") or not self.options else None
        self.row = 0
        self.ticked: set[int] = set()

    @property
    def writing(self) -> bool:
        return self.row == len(self.options)

    @property
    def answer(self) -> Answer:
        written = self.editor.text.strip() if self.editor else ""
        if self.several and (self.ticked or written):
            return [self.options[n]["value"] for n in sorted(self.ticked)] + [written] * bool(written)
        chosen = written if self.writing else self.options[self.row]["value"]
        return [chosen] if self.several and chosen else chosen

    def press(self, key: str, character: str) -> None:
        if key in ("up", "down"):
            self.row = (self.row + (1 if key == "down" else -1)) % (len(self.options) + bool(self.editor))
        elif key == "space" and not self.writing:
            self.ticked ^= {self.row} if self.several else set()
        elif self.editor and (character or self.writing):
            self.row = len(self.options)
            self.editor.press(key, character)

    def rows(self, width: int) -> list[list[Line]]:
        rows = []
        for number, option in enumerate(self.options):
            here = number == self.row
            text = quoting(option["label"], "bright" if here else "")
            text += quoting(f"  {option.get('description', '')}", "faint")
            lines = wrap(text, width, self._lead(here, number in self.ticked), fill="chosen" if here else "")
            rows.append([line._replace(target=f"option {number}") for line in lines])
        if editor := self.editor:
            lead = self._lead(self.writing, bool(editor.text.strip()))
            invitation = "Or write your own answer" if self.options else "Your answer"
            room = width - 2 * len(lead)
            lines = editor.lines(room, 4, invitation, self.writing)
            rows.append(indent(lines if editor.text or self.writing else prose(invitation, room, "faint"), lead))
        return rows

    def _lead(self, here: bool, ticked: bool) -> list[Span]:
        box = [("■ ", "accent") if ticked else ("□ ", "faint")] if self.several else []
        return [("› " if here else "  ", "accent"), *box]


class FormDialog(Dialog[bool]):
    """True to send the entries' answers, False to decline. Closing it keeps what they hold."""

    def __init__(self, title: str, entries: list[Entry]) -> None:
        super().__init__(title)
        self._entries, self._number = entries, 0
        self._lifted, self._height = 0, 1  # Page Up shows the start of a question that does not fit.

    def press(self, key: str, character: str) -> None:
        entry = self._entries[self._number]
        self._lifted = self._lifted + self._height - 1 if key == "pageup" else 0
        if key == "ctrl+x":
            self.close(False)
        elif key == "shift+tab":
            self._number = max(self._number - 1, 0)
        elif key != "enter":
            entry.press(key, character)
        elif entry.answer and entry is self._entries[-1]:
            self.close(True)
        elif entry.answer:
            self._number += 1

    def click(self, target: str) -> None:
        if (number := option_at(target)) is not None:
            self._entries[self._number].row = number
            self.press("space", " ")

    def body(self, width: int, height: int) -> list[Line]:
        entry = self._entries[self._number]
        place = [(f"{self._number + 1}/{len(self._entries)}  ", "faint")] if len(self._entries) > 1 else []
        head, rows = [BLANK, *wrap(quoting(entry.field["title"], "bright"), width, place), BLANK], entry.rows(width)
        top = max(len(head) + sum(map(len, rows[: entry.row + 1])) - height - self._lifted, 0)
        self._height = height
        shown = [*head, *(line for lines in rows for line in lines)][top : top + height]
        return [row(hints(("pageup", "for the start")), width), *shown[1:]] if top and height > 1 else shown

    def hints(self) -> list[Span]:
        entry = self._entries[self._number]
        return hints(
            ("space" if entry.several else "", "tick"),
            ("enter", "send" if entry is self._entries[-1] else "next"),
            ("shift+tab" if self._number else "", "back"),
            ("ctrl+x", "decline"),
            ("esc", "later"),
        )


async def ask_in_lines(ui: Interface, field: FormField) -> Answer | None:
    """For the plain interface: the options' numbers, or any other text as it is."""
    options, several = field.get("options", []), field["type"] == "multiselect"
    about = [f"{number}. {option['label']}" for number, option in enumerate(options, 1)]
    about += [f"Give {'one or more numbers' if several else 'a number'}, or your own answer."] * bool(options)
    if not (text := await ui.ask(field["title"], about="\n".join(about))):
        return None
    numbers = list(map(int, re.findall("[0-9]+", text))) if _NUMBERS.fullmatch(text) else []
    values = [options[number - 1]["value"] for number in numbers if 0 < number <= len(options)]
    values = values if values and len(values) == len(numbers) else [text]
    return values if several else ", ".join(values)
