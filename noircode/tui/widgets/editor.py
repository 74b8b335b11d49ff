"""Edit text with the keys of a shell."""

import re
from bisect import bisect_right
from collections import deque
from functools import lru_cache
from itertools import pairwise

from noircode.protocol.text import printable
from noircode.tui.render.lines import Line, Span, breaks, cells, fitting

_WORD = re.compile(r"\W*\w*")
_CHUNK = re.compile(r"\s*\S*")
_JOINER = "\u200d"
_breaks = lru_cache(maxsize=4096)(breaks)


def clean(text: str) -> str:
    return printable(text.replace("\r\n", "\n").replace("\r", "\n"))


class Editor:
    def __init__(self, text: str = "", marks: re.Pattern[str] | None = None) -> None:
        """Text that matches `marks` stands out."""
        self.text, self.cursor, self._marks = text, len(text), marks
        self._width, self._top = 80, 0
        self._cut = ""
        self._undo: deque[tuple[str, int]] = deque(maxlen=100)
        self._typing = False

    def set(self, text: str) -> None:
        self.replace(0, len(self.text), text)

    def replace(self, start: int, end: int, text: str, typing: bool = False) -> None:
        if not (typing and self._typing):
            self._undo.append((self.text, self.cursor))
        self.text, self.cursor, self._typing = self.text[:start] + text + self.text[end:], start + len(text), typing

    def insert(self, text: str) -> None:
        self.replace(self.cursor, self.cursor, text, typing=text.isalnum())

    def press(self, key: str, character: str = "") -> bool:
        """Say whether the key meant something. Up on the first row and Down on the last do not."""
        if character:
            self.insert(character)
        elif (target := self._destination(key)) is not None:
            self.cursor, self._typing = target, False
        elif (target := self._deleted_to(key)) is not None:
            start, end = sorted((self.cursor, target))
            if end - start > 1:
                self._cut = self.text[start:end]
            self.replace(start, end, "")
        elif key == "ctrl+y":
            self.insert(self._cut)
        elif key in ("ctrl+underscore", "ctrl+minus") and self._undo:
            (self.text, self.cursor), self._typing = self._undo.pop(), False
        else:
            return False
        return True

    def _destination(self, key: str) -> int | None:
        text, cursor = self.text, self.cursor
        match key:
            case "left" | "ctrl+b":
                return self._step(-1)
            case "right":
                return self._step(1)
            case "ctrl+left" | "alt+left" | "alt+b":
                return cursor - _length(_WORD, text[:cursor][::-1])
            case "ctrl+right" | "alt+right" | "alt+f":
                return cursor + _length(_WORD, text[cursor:])
            case "home" | "ctrl+a":
                return text.rfind("\n", 0, cursor) + 1
            case "end" | "ctrl+e":
                return (text + "\n").index("\n", cursor)
            case "up" | "down":
                rows, number = self._rows()
                if 0 <= (other := number + (1 if key == "down" else -1)) < len(rows):
                    start, end = rows[other]
                    return start + fitting(text[start:end], cells(text[rows[number][0] : cursor]))
        return None

    def _deleted_to(self, key: str) -> int | None:
        match key:
            case "backspace" | "shift+backspace":
                return self._step(-1)
            case "delete" | "ctrl+d":
                return self._step(1)
            case "ctrl+w" | "alt+backspace" | "ctrl+backspace":
                return self.cursor - _length(_CHUNK, self.text[: self.cursor][::-1])
            case "alt+d" | "ctrl+delete":
                return self._destination("alt+f")
            case "ctrl+u":
                return min(self._destination("home") or 0, self._step(-1))
            case "ctrl+k":
                return max(self._destination("end") or 0, self._step(1))
        return None

    def _step(self, direction: int) -> int:
        """Over one character as it is seen, with its accents and joined emoji."""
        text = self.text
        place = min(max(self.cursor + direction, 0), len(text))
        while 0 < place < len(text) and (not cells(text[place]) or text[place - 1] == _JOINER):
            place += direction
        return place

    def _rows(self) -> tuple[list[tuple[int, int]], int]:
        """Where each row starts and ends, and which one has the cursor."""
        rows, offset = [], 0
        for line in self.text.replace("\t", " ").split("\n"):
            ends = _breaks(line, self._width)
            rows += [(offset + start, offset + end) for start, end in zip([0, *ends], ends, strict=False)]
            offset += len(line) + 1
        return rows, bisect_right(rows, self.cursor, key=lambda row: row[0]) - 1

    def lines(self, width: int, height: int, placeholder: str = "", cursor: bool = True) -> list[Line]:
        """At most `height` rows, around the cursor."""
        self._width, cursor_role = max(width - 1, 1), "cursor" if cursor else ""
        if not self.text:
            return [Line(((" ", cursor_role), (placeholder, "faint")))]
        rows, current = self._rows()
        self._top = max(min(self._top, current, len(rows) - height), current - height + 1, 0)
        marked = [match.span() for match in self._marks.finditer(self.text)] if self._marks else []
        shown = enumerate(rows[self._top : self._top + height], self._top)
        return [Line(self._spans(*row, marked, cursor and number == current)) for number, row in shown]

    def _spans(self, start: int, end: int, marked: list[tuple[int, int]], has_cursor: bool) -> tuple[Span, ...]:
        marked = [(left, right) for left, right in marked if left < end and right > start]
        cuts = {start, end, *(cut for span in marked for cut in span)}
        cuts |= {self.cursor, self._step(1)} if has_cursor else set()
        places = sorted(cut for cut in cuts if start <= cut <= end)
        spans = []
        for left, right in pairwise(places):
            role = "accent" if any(a <= left < b for a, b in marked) else ""
            spans.append(
                (self.text[left:right].replace("\t", " "), role + " cursor" * (has_cursor and left == self.cursor))
            )
        return (*spans, (" ", "cursor")) if has_cursor and self.cursor == end else tuple(spans)


def _length(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
