"""Turn a file's bytes into text, and changed text into bytes that differ only where it does."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

lazy from charset_normalizer import from_bytes

from noircode.workspace.lines import differences, split_lines

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp1253", "cp932", "euc_jp", "gb18030", "big5", "cp949"]
_SNIFFED = 8000


class BinaryError(ValueError):
    """The bytes are not text."""


class Span(NamedTuple):
    """What to put in place of `text[start:end]`."""

    start: int
    end: int
    new: str


@dataclass(frozen=True)
class Text:
    raw: str  # with the file's own line endings
    encoding: str = "utf-8"
    bom: bytes = b""

    @cached_property
    def newline(self) -> str:
        """The commonest line ending."""
        if "\n" not in self.raw:
            return "\r" if "\r" in self.raw else "\n"
        return "\r\n" if 2 * self.raw.count("\r\n") > self.raw.count("\n") else "\n"

    @cached_property
    def text(self) -> str:
        """With every line ending as LF."""
        return legible(self.raw.replace("\r" if self.newline == "\r" else "\r\n", "\n"))

    def encode(self) -> bytes:
        return self.bom + self.raw.encode(self.encoding, _errors(self.encoding))

    def splice(self, spans: Iterable[Span]) -> Text:
        """Replace ordered spans of `text`. Raises `UnicodeEncodeError` for what the encoding cannot hold."""
        crlfs = [found.start() - count for count, found in enumerate(re.finditer("\r\n", self.raw))]
        pieces, done = [], 0
        for span in spans:
            start, end = (offset + bisect_left(crlfs, offset) for offset in span[:2])
            old = self.text[span.start : span.end]
            pieces += [self.raw[done:start], self._revise(self.raw[start:end], old, span.new)]
            done = end
        return Text("".join(pieces) + self.raw[done:], self.encoding, self.bom)

    def _revise(self, raw: str, old: str, new: str) -> str:
        """Lines that stay keep their bytes, and the others end as those that they replace did."""
        if self.newline == "\r" or (self.newline == "\n" and raw == old):
            new.encode(self.encoding)
            return new.replace("\n", self.newline)
        lines, replacements = split_lines(raw), split_lines(new)
        for gone, come in reversed(differences(split_lines(old), replacements)):
            added = replacements[come]
            "".join(added).encode(self.encoding)
            endings = ["\r\n" if line.endswith("\r\n") else "\n" for line in lines[gone] if line[-1] == "\n"]
            endings += (endings[-1:] or [self.newline]) * len(added)
            lines[gone] = [line.replace("\n", end) for line, end in zip(added, endings, strict=False)]
        return "".join(lines)


def byte_order_mark(data: bytes) -> tuple[bytes, str | None]:
    """The mark that the data starts with, and the encoding that it announces."""
    return next(((bom, encoding) for bom, encoding in _BOMS.items() if data.startswith(bom)), (b"", None))


def decode(data: bytes) -> Text:
    """Text that encodes to exactly these bytes again. As in git, an early NUL marks a binary file."""
    bom, announced = byte_order_mark(data)
    body = data[len(bom) :]
    for encoding in [announced] if announced else _likely_encodings(body):
        with suppress(UnicodeError):
            text = Text(body.decode(encoding, _errors(encoding)), encoding, bom)
            if "\0" not in text.raw[:_SNIFFED] and (encoding == "utf-8" or text.encode() == data):
                return text
    raise BinaryError("It is a binary file")


def legible(text: str) -> str:
    """With a replacement character for each byte that was not valid UTF-8."""
    return text if text.isascii() else re.sub("[\udc80-\udcff]", "\ufffd", text)


def _errors(encoding: str) -> str:
    return "surrogateescape" if encoding == "utf-8" else "strict"


def _likely_encodings(body: bytes) -> list[str]:
    if b"\0" in body[:_SNIFFED]:
        return []
    valid = body.decode(errors="ignore")
    invalid = len(body) - len(valid.encode())
    if not invalid or len(valid) - len(valid.encode("ascii", "ignore")) > 2 * invalid:
        return ["utf-8"]
    sample = b"\n".join([line for line in body.split(b"\n") if not line.isascii()][:500])
    # Western text has lone accents among ASCII, too few for a detector to tell the code pages apart.
    if not re.search(rb"[\x80-\xff]{3}", sample):
        return ["cp1252", "latin-1"]
    return [*(match.encoding for match in from_bytes(sample, cp_isolation=_CODE_PAGES)), "latin-1"]
