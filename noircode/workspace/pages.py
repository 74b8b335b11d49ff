"""Read a part of a file or folder of any size, in bounded memory."""

import base64
import codecs
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from noircode.protocol.messages import FileContent
from noircode.workspace.files import MAX_FILE_BYTES, digest, open_regular
from noircode.workspace.lines import shorten
from noircode.workspace.text import byte_order_mark, decode

PAGE_LINES = 2000
LINE_WIDTH = 2000
MAX_IMAGE_BYTES = 3_750_000  # 5 MB once in base64, the least that providers accept
MAX_ENTRIES = 100_000
_CHUNK = 1 << 18
_SEEK_SECONDS = 20


@dataclass(frozen=True)
class Window:
    offset: int = 1  # the first line
    limit: int = PAGE_LINES
    column: int | None = None  # show the first line alone, from this character on
    budget: int = 40_000  # bytes


@dataclass(frozen=True)
class Page:
    text: str
    lines: int
    digest: str | None = None  # of the whole file, unless it is huge


@dataclass(frozen=True)
class Image:
    mime: str
    data: str  # base64

    def as_content(self) -> FileContent:
        return {"type": "file", "uri": f"data:{self.mime};base64,{self.data}", "mime": self.mime}


def read_page(path: Path, window: Window) -> Page | Image:
    """Raises `OSError`, or `ValueError` for content that cannot be shown."""
    if path.is_dir():
        return _list_folder(path, window)
    with open_regular(path) as file:
        huge = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
        data = file.read(MAX_IMAGE_BYTES + 1 if huge else MAX_FILE_BYTES)
        return as_image(data) or (_stream_page(file, data, window) if huge else text_page(data, window))


def as_image(data: bytes) -> Image | None:
    """The content decides, never the name. A provider rejects a whole request for one broken image."""
    if data.startswith(b"\x89PNG\r\n\x1a\n"):
        kind, whole = "png", data[12:16] == b"IHDR" and b"IEND" in data
    elif data.startswith(b"\xff\xd8\xff"):
        kind, whole = "jpeg", b"\xff\xd9" in data
    elif data.startswith((b"GIF87a", b"GIF89a")) and b"\0" in data:
        kind, whole = "gif", data.rstrip(b"\0").endswith(b";")
    elif data.startswith(b"RIFF") and data[8:15] == b"WEBPVP8":
        kind, whole = "webp", len(data) >= 8 + int.from_bytes(data[4:8], "little")
    else:
        return None
    if len(data) > MAX_IMAGE_BYTES:
        raise ValueError(f"It is an image of over {MAX_IMAGE_BYTES / 1e6} MB. Scale a copy down first")
    if not whole:
        raise ValueError("It is a damaged image")
    if kind == "png" and max(int.from_bytes(data[at : at + 4]) for at in (16, 20)) > 8000:
        raise ValueError("It is an image of over 8000 pixels a side. Scale a copy down first")
    return Image(f"image/{kind}", base64.b64encode(data).decode())


def text_page(data: bytes, window: Window) -> Page:
    decoded = decode(data)
    text = decoded.text
    total = text.count("\n") + (text[-1:] not in ("", "\n"))
    rows, notes = _fill((text[at : at + _CHUNK] for at in range(0, len(text), _CHUNK)), window, total)
    if decoded.encoding != "utf-8":
        notes.append(f"[Read as {decoded.encoding}, which edits keep.]")
    return Page("\n".join(rows + notes), len(rows), digest(data))


def _stream_page(file: BinaryIO, head: bytes, window: Window) -> Page:
    bom, announced = byte_order_mark(head)
    encoding = announced or decode(head[: head.rfind(b"\n") + 1] or head).encoding
    file.seek(len(bom))
    deadline = time.monotonic() + _SEEK_SECONDS

    def chunks() -> Iterator[bytes]:
        while chunk := file.read(_CHUNK):
            if time.monotonic() > deadline:
                raise ValueError(f"That part was not reached in {_SEEK_SECONDS} s. Use `tail` in the shell")
            yield chunk

    rows, notes = _fill(codecs.iterdecode(chunks(), encoding, "replace"), window, None)
    return Page("\n".join(rows + notes), len(rows))


def _fill(chunks: Iterable[str], window: Window, total: int | None) -> tuple[list[str], list[str]]:
    """Numbered lines, and notes on what was left out."""
    column = window.column or 1
    width = max(window.budget // 4, 1)  # a character takes up to four bytes
    width = width if window.column else min(width, LINE_WIDTH)
    rows: list[str] = []
    room = window.budget
    for number, line in enumerate(_lines(chunks, window.offset - 1, column - 1, width + 2), window.offset):
        line = line.removesuffix("\r")
        shown = shorten(line, width)
        row = f"{number}|{shown}"
        if shown != line:
            row += f"… [line goes on: offset={number} column={column + len(shown)}]"
        if window.column:
            return [row], []
        room -= len(row.encode()) + 1
        if rows and (room < 0 or len(rows) == window.limit):
            of = f" of {total}" if total else ""
            return rows, [f"[Lines {window.offset}-{number - 1}{of}. Go on with offset={number}.]"]
        rows.append(row)
    if not rows and total != 0:
        raise ValueError(f"It ends before line {window.offset}" + (f", at line {total}" if total else ""))
    return rows, [] if rows else ["[The file is empty.]"]


def _lines(chunks: Iterable[str], skip: int, start: int, width: int) -> Iterator[str]:
    """After `skip` lines, `width` characters of each from `start` on. The rest is never held."""
    kept, length = "", 0
    for chunk in chunks:
        if skip and (count := chunk.count("\n")) < skip:
            skip -= count
            continue
        pieces = chunk.split("\n")[skip:]
        skip = 0
        for left, piece in zip(range(len(pieces) - 1, -1, -1), pieces, strict=True):
            kept += piece[max(start - length, 0) : start + width - length]
            length += len(piece)
            if left or len(kept) == width:
                yield kept
                kept, length, skip = "", 0, 0 if left else 1
    if length:
        yield kept


def _list_folder(path: Path, window: Window) -> Page:
    with os.scandir(path) as entries:
        names = [e.name + "/" * os.path.isdir(e) for e in islice(entries, MAX_ENTRIES)]
    names.sort(key=lambda name: (not name.endswith("/"), name.casefold()))
    rows, room = [], window.budget
    for name in names[window.offset - 1 :][: window.limit]:
        rows.append(os.fsencode(name).decode(errors="replace"))
        if (room := room - len(rows[-1].encode()) - 1) < 0:
            break
    stop = window.offset - 1 + len(rows)
    total = f"{len(names)}{' or more' * (len(names) == MAX_ENTRIES)}"
    note = f"[Entries {window.offset}-{stop} of {total}. Go on with offset={stop + 1}.]"
    text = "\n".join([*rows, note] if stop < len(names) else rows)
    return Page(text or f"[The folder has {total} entries.]", len(rows))
