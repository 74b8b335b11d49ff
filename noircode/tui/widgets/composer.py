"""The draft: an editor with history and folded pastes."""

import os
import re
import shlex
from contextlib import suppress

from noircode.client.figures import counted
from noircode.client.mentions import MENTION, mention
from noircode.tui.widgets.editor import Editor, clean
from noircode.tui.widgets.history import Draft, recall, remember

FOLD_LINES, FOLD_CHARACTERS = 8, 1000
_LABEL = re.compile(r"\[Paste #\d+: [\d,]+ \w+\]")
_MARKS = re.compile(rf"\A!|\A/[\w:.-]+(?!\S)|{_LABEL.pattern}|{MENTION.pattern}")
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Composer(Editor):
    def __init__(self) -> None:
        super().__init__(marks=_MARKS)
        self._pastes: dict[str, str] = {}
        self._history: list[Draft] = []  # while it is being walked; the last one is the draft that was there
        self._place = 0

    @property
    def draft(self) -> Draft:
        return Draft(self.text, {label: paste for label, paste in self._pastes.items() if label in self.text})

    @property
    def recalled(self) -> bool:
        return bool(self._history) and self._place < len(self._history) - 1 and self.draft == self._history[self._place]

    def take(self) -> Draft:
        """Empty the composer into the history."""
        if (draft := self.draft).text.strip():
            remember(draft)
        self._history = []
        self.set("")
        return draft

    def restore(self, draft: Draft) -> None:
        """Put a draft back, ahead of whatever has been typed since."""
        labels = {label: self._fold(paste) for label, paste in draft.pastes.items()}
        text = _LABEL.sub(lambda found: labels.get(found[0], found[0]), clean(draft.text))
        self.set(f"{text}\n{self.text}" if self.text else text)

    def paste(self, text: str) -> None:
        text = clean(text)
        if image := _dropped_image(text):
            self.insert(" " * bool(self.text[: self.cursor][-1:].strip()) + mention(image) + " ")
        elif text.count("\n") >= FOLD_LINES or len(text) > FOLD_CHARACTERS:
            self.insert(self._fold(text))
        else:
            self.insert(text)

    def unfold(self) -> None:
        self.set(self.draft.unfolded())

    def press(self, key: str, character: str = "") -> bool:
        if key == "backspace" and (label := next(filter(self.text[: self.cursor].endswith, self._pastes), "")):
            self.replace(self.cursor - len(label), self.cursor, "")
        elif not super().press(key, character):
            if key not in ("up", "down"):
                return False
            self._walk(1 if key == "down" else -1)
        return True

    def _fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        number = len(self._pastes) + 1
        while (label := f"[Paste #{number}: {size}]") in self._pastes:
            number += 1
        self._pastes[label] = text
        return label

    def _walk(self, direction: int) -> None:
        if not self._history:
            self._history = [*recall(), self.draft]
            self._place = len(self._history) - 1
        if 0 <= self._place + direction < len(self._history):
            self._history[self._place] = self.draft
            self._place += direction
            text, pastes = self._history[self._place]
            self._pastes |= pastes
            self.set(text)


def _dropped_image(text: str) -> str | None:
    """Dropping a file on a terminal pastes its path, quoted for a shell."""
    if len(text) < 1000 and text.strip(" '\"\n").lower().endswith(_IMAGES):
        with suppress(ValueError):
            for path in (text.strip(), " ".join(shlex.split(text))):
                if os.path.isabs(path) and os.path.isfile(path):
                    return path
    return None
