"""Read what is piped into a command, without hanging on an input that nobody writes to."""

import os
import select
import stat
import sys

from noircode.cli import fail

MAX_BYTES = 8_000_000
PATIENCE_SECONDS = 2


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
            fail(f"Standard input is longer than {MAX_BYTES // 10**6} MB. Save it, and name the file instead.", 2)


def _readable(seconds: float) -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def _as_text(data: bytes) -> str:
    if not data:
        return ""
    from noircode.workspace.text import BinaryError, decode

    try:
        return decode(data).text
    except BinaryError:
        fail("Standard input is not text. Attach an image with --file.", 2)
