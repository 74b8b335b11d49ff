"""Gather a prompt from arguments, pipes and files, without hanging on an input that nobody writes to."""

import os
import select
import stat
import sys
from pathlib import Path
lazy import base64

from noircode.client.errors import ClientError
lazy from noircode.workspace.text import BinaryError, decode

MAX_BYTES = 8_000_000
PATIENCE_SECONDS = 2


def typed_text(arguments: list[str]) -> str:
    text = " ".join(arguments)
    return text if text.isascii() else _as_text(os.fsencode(text))


def attachment(path: Path) -> dict[str, str]:
    try:
        piped = path.is_fifo()
    except OSError as error:
        raise ClientError(f"{path} was not attached: {error.strerror}.") from None
    if not piped:
        return {"uri": path.absolute().as_uri(), "name": str(path)}
    with path.open("rb") as pipe:  # such as <(command), which the server could not open
        data = pipe.read(4 * MAX_BYTES)
    return {"uri": f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}", "name": path.name}


def piped_input() -> str:
    """A pipe or a file is read to its end. A terminal or a silent socket is not waited on."""
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return ""
    if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode) or (stat.S_ISSOCK(mode) and _readable(0.05))):
        return ""
    data, told = bytearray(), False
    while True:
        if not told and not _readable(PATIENCE_SECONDS):
            print("noircode: waiting for standard input to end; pass --no-stdin to skip it.", file=sys.stderr)
            told = True
        if not (chunk := os.read(0, 2**20)):
            return _as_text(bytes(data))
        data += chunk
        if len(data) > MAX_BYTES:
            raise ClientError(
                f"Standard input is longer than {MAX_BYTES // 10**6} MB. Save it, and name the file instead."
            )


def _readable(seconds: float) -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def _as_text(data: bytes) -> str:
    if not data:
        return ""
    try:
        return decode(data).text
    except BinaryError:
        raise ClientError("The prompt is not text. Attach an image with --file.") from None
