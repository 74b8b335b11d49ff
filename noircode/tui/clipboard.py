"""Copy, and claim only what is known to have happened."""

import base64
import os
from contextlib import suppress
from typing import TYPE_CHECKING
lazy from subprocess import DEVNULL, SubprocessError, check_output, run
lazy from tempfile import NamedTemporaryFile

from noircode.client.figures import counted
from noircode.client.threads import in_thread

if TYPE_CHECKING:
    from noircode.tui.interface import Interface

_PROGRAMS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["xsel", "--clipboard", "--input"])
_IMAGE_PROGRAMS = (
    ["pngpaste", "-"],
    ["wl-paste", "--type", "image/png"],
    ["xclip", "-selection", "clipboard", "-t", "image/png", "-o"],
)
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
    for program in _PROGRAMS:
        with suppress(OSError, SubprocessError):
            run(program, input=data, stdout=DEVNULL, stderr=DEVNULL, timeout=_SECONDS, check=True)
            return True
    return False


def saved_image() -> str | None:
    """The path of a temporary copy of the clipboard's image, if it holds one."""
    for program in _IMAGE_PROGRAMS:
        with suppress(OSError, SubprocessError):
            if (data := check_output(program, stdin=DEVNULL, stderr=DEVNULL, timeout=_SECONDS)).startswith(b"\x89PNG"):
                with NamedTemporaryFile(prefix="pasted-", suffix=".png", delete=False) as file:
                    file.write(data)
                return file.name
    return None
