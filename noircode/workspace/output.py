"""Keep what a command prints, in bounded memory and disk."""

import codecs
import os
from collections.abc import Callable
from itertools import takewhile
from operator import eq
from pathlib import Path

HEAD, TAIL = 8_000, 16_000  # bytes shown of a long output
KEPT = 65_536  # bytes held of each end: more than is shown, so that no cut halves a secret
OVERLAP = 8_192  # characters that are cleaned again with the next piece, for the same reason
SAVED = 16 * 2**20


class Output:
    """Once it is too long to show, it is also saved at `path`. All text passes through `clean`."""

    def __init__(self, path: Path, clean: Callable[[str], str]) -> None:
        self.path, self.clean = path, clean
        self.size = 0
        self.failure: str | None = None  # why it could not be saved
        self._head = bytearray()
        self._tail = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unsaved = ""
        self._saved = 0  # bytes of the file that will not change

    def is_long(self, since: int = 0) -> bool:
        return self.size - since > HEAD + TAIL

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._head += data[: KEPT - len(self._head)]
        self._tail += data
        del self._tail[:-KEPT]
        if self.size - len(data) < SAVED:
            self._unsaved += self._decoder.decode(data)
            if len(self._unsaved) > KEPT:
                text = self.clean(self._unsaved)
                self._saved += self._save(text[:-OVERLAP])
                self._unsaved = text[-OVERLAP:]

    def tail(self, size: int) -> str:
        return _last(self._text(self._tail[-size - OVERLAP :]), size)

    def text(self, since: int = 0) -> str:
        """From a byte offset on. If that is long: its ends, and where to find the rest."""
        if not self.is_long(since):
            start = max(0, len(self._tail) - (self.size - since))
            before, whole = self._text(self._tail[:start]), self._text(self._tail)
            return whole[
                sum(takewhile(bool, map(eq, before, whole, strict=False))) :
            ]  # past what the two have in common
        self.flush()
        head = "" if since else _first(self._text(self._head), HEAD)
        part = f"The first {SAVED >> 20} MB are" if self.size > SAVED else "All of it is"
        where = f"It could not be saved: {self.failure}" if self.failure else f"{part} in {self.path}"
        return f"{head}[… cut; the output has {self.size:,} bytes. {where} …]\n{self.tail(TAIL)}"

    def flush(self) -> None:
        if self.size <= SAVED:
            self._save(self.clean(self._unsaved))
        elif self._unsaved:
            self._save(self.clean(self._unsaved)[: -OVERLAP // 2] + "\n[… the rest was not saved …]\n")

    def _text(self, data: bytearray) -> str:
        return self.clean(data.decode(errors="replace"))

    def _save(self, text: str) -> int:
        data = text.encode()
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.seek(self._saved)
                file.write(data)
                file.truncate()
        except OSError as error:
            self.failure = error.strerror
        return len(data)


def _first(text: str, size: int) -> str:
    """At most `size` bytes, in whole lines unless they are very long."""
    text = text.encode()[:size].decode(errors="ignore")
    end = text.rfind("\n", len(text) // 2)
    return (text if end < 0 else text[:end]) + "\n"


def _last(text: str, size: int) -> str:
    if len(data := text.encode()) <= size:
        return text
    text = data[-size:].decode(errors="ignore")
    return text[text.find("\n", 0, len(text) // 2) + 1 :]
