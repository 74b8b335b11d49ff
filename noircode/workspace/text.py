"""Turn a file's bytes into text, and changed text into bytes that differ only where it does."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from noircode.workspace.lines import differences, split_lines

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_OTHER_SCRIPTS = ["cp1250", "cp1251", "cp1253", "cp1255", "cp932", "euc_jp", "gb18030", "big5", "cp949"]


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
        return self.raw.replace("\r" if self.newline == "\r" else "\r\n", "\n")

    def encode(self) -> bytes:
        return self.bom + self.raw.encode(self.encoding)

    def splice(self, spans: Iterable[Span]) -> "Text":
        """Replace ordered spans of `text`. New lines end as those that they replace did."""
        crlfs = [found.start() - count for count, found in enumerate(re.finditer("\r\n", self.raw))]
        pieces, done = [], 0
        for span in spans:
            start, end = (offset + bisect_left(crlfs, offset) for offset in span[:2])
            pieces += [self.raw[done:start], self._with_endings(span.new, self.raw[start:end])]
            done = end
        return Text("".join(pieces) + self.raw[done:], self.encoding, self.bom)

    def _with_endings(self, new: str, old: str) -> str:
        if not 0 < old.count("\r\n") < old.count("\n"):
            return new.replace("\n", "\r\n" if "\r\n" in old else "\n" if "\n" in old else self.newline)
        lines, replacements = split_lines(old), split_lines(new)
        for gone, come in reversed(differences(split_lines(old.replace("\r\n", "\n")), replacements)):
            endings = ["\r\n" if line.endswith("\r\n") else "\n" for line in lines[gone] if line[-1] == "\n"]
            added = replacements[come]
            endings += [self.newline] * len(added)
            lines[gone] = [line.replace("\n", end) for line, end in zip(added, endings, strict=False)]
        return "".join(lines)


def byte_order_mark(data: bytes) -> tuple[bytes, str | None]:
    """The mark that the data starts with, and the encoding that it announces."""
    return next(((bom, encoding) for bom, encoding in _BOMS.items() if data.startswith(bom)), (b"", None))


def decode(data: bytes) -> Text:
    """Text that encodes to exactly these bytes again."""
    bom, announced = byte_order_mark(data)
    body = data[len(bom) :]
    text = None
    if announced and announced != "utf-8":
        text = _exactly(body, announced, bom)
    elif b"\0" not in body:
        text = (
            _exactly(body, "utf-8", bom)
            or _exactly(body, _legacy_encoding(body), bom)
            or _exactly(body, "latin-1", bom)
        )
    if not text or "\0" in text.raw:
        raise BinaryError("it is a binary file")
    return text


def _exactly(body: bytes, encoding: str, bom: bytes) -> Text | None:
    try:
        raw = body.decode(encoding)
        return Text(raw, encoding, bom) if encoding == "utf-8" or raw.encode(encoding) == body else None
    except UnicodeError:
        return None


def _legacy_encoding(body: bytes) -> str:
    # Western text has lone accents among ASCII, too few for a detector to tell the code pages apart.
    lines = [line for line in body.split(b"\n") if not line.isascii()][:500]
    sample = b"\n".join(lines)
    if not re.search(rb"[\x80-\xff]{3}", sample):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=["cp1252", *_OTHER_SCRIPTS]).best()
    return best.encoding if best else "cp1252"
