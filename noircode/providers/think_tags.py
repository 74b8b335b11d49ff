"""A server with no reasoning parser leaves `<think>…</think>` at the start of the reply's text."""

from collections.abc import Iterator
from typing import Literal

OPEN, CLOSE = "<think>", "</think>"
MOST_HELD = 100


class ThinkTags:
    """Tells thought from answer, wherever the deltas cut the tags."""

    def __init__(self) -> None:
        self.place: Literal["start", "thought", "after", "answer"] = "start"
        self._held = ""

    def split(self, delta: str, last: bool = False) -> Iterator[tuple[bool, str]]:
        """Each piece, and whether it is thought."""
        text, self._held = self._held + delta, ""
        if self.place == "start":
            if (start := text.lstrip()).startswith(OPEN):
                self.place, text = "thought", start.removeprefix(OPEN)
            elif OPEN.startswith(start) and len(text) < MOST_HELD and not last:
                self._held, text = text, ""
            else:
                self.place = "answer"
        if self.place == "thought":
            thought, closed, text = text.partition(CLOSE)
            if closed:
                self.place = "after"
            elif not last and (cut := thought.rfind("<", -len(CLOSE))) >= 0:
                thought, self._held = thought[:cut], thought[cut:]
            if thought:
                yield True, thought
        if self.place == "after" and (text := text.lstrip()):
            self.place = "answer"
        if text:
            yield False, text
