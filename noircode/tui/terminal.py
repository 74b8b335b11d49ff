"""Write to the terminal."""

import sys
from contextlib import suppress


def emit(sequence: str) -> None:
    """To the real output, since Textual replaces `sys.stdout`."""
    assert sys.__stdout__
    with suppress(OSError):  # The terminal has gone, and the keyboard is about to say so.
        sys.__stdout__.write(sequence)
        sys.__stdout__.flush()


def at_once(sequence: str) -> str:
    """A terminal that can will show none of it until it has all of it."""
    return f"\x1b[?2026h{sequence}\x1b[?2026l"
