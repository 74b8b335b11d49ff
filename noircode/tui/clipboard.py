"""Copy, and claim only what is known to have happened."""

from __future__ import annotations

import base64
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from noircode.client.figures import counted
from noircode.client.threads import in_thread

if TYPE_CHECKING:
    from noircode.tui.interface import Interface

_PROGRAMS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["xsel", "--clipboard", "--input"])
_SECONDS = 3


async def copy(ui: Interface, text: str) -> None:
    data = text.encode(errors="replace")
    # Over SSH, a program would fill the clipboard of the wrong machine.
    if "SSH_CONNECTION" not in os.environ and await in_thread(_copy_with_program, data):
        ui.notify(f"Copied {counted(len(text), 'character')}.")
    else:
        ui.write(f"\x1b]52;c;{base64.b64encode(data).decode()}\x07")
        by_hand = ", or /mouse to select it yourself" if "mouse" in ui.commands else ""
        ui.notify(f"Asked the terminal to copy; it does not say if it did. If not, /save FILE{by_hand}.")


def _copy_with_program(data: bytes) -> bool:
    from subprocess import DEVNULL, SubprocessError, run

    for program in _PROGRAMS:
        with suppress(OSError, SubprocessError):
            run(program, input=data, stdout=DEVNULL, stderr=DEVNULL, timeout=_SECONDS, check=True)
            return True
    return False
