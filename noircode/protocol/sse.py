"""Decode server-sent events, for model replies and for our own stream alike."""

from typing import NamedTuple

MAX_EVENT_BYTES = 64 * 2**20


class Frame(NamedTuple):
    data: bytes
    id: bytes | None


class EventTooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__(f"an event in the stream is larger than {MAX_EVENT_BYTES >> 20} MB")


class SseDecoder:
    """Works on bytes, where only CR and LF end a line and a split character does no harm."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._size = 0
        self._ended_in_cr = self._ended_line = False

    def feed(self, chunk: bytes) -> list[Frame]:
        """The events that this chunk completes."""
        if not chunk:
            return []
        split_crlf, self._ended_in_cr = self._ended_in_cr, chunk.endswith(b"\r")
        if split_crlf:
            chunk = chunk.removeprefix(b"\n")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        completes = b"\n\n" in chunk or (self._ended_line and chunk.startswith(b"\n"))
        self._ended_line = chunk.endswith(b"\n") or not chunk
        self._unfinished.append(chunk)
        self._size += len(chunk)
        if not completes:
            if self._size > MAX_EVENT_BYTES:
                raise EventTooLarge
            return []
        *blocks, rest = b"".join(self._unfinished).split(b"\n\n")
        self._unfinished, self._size = [rest], len(rest)
        return [frame for block in blocks if (frame := _parse(block))]


def _parse(block: bytes) -> Frame | None:
    if block.startswith(b"data: ") and b"\n" not in block:
        return Frame(block[6:], None)
    data, id = [], None
    for line in block.removeprefix(b"\xef\xbb\xbf").split(b"\n"):
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        elif name == b"id":
            id = value.removeprefix(b" ")
    return Frame(b"\n".join(data), id) if data else None
