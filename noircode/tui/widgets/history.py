"""Earlier drafts, shared by every terminal."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from noircode.config.paths import state_folder
from noircode.config.private import private_folder, write_private

KEPT = 1000


class Draft(NamedTuple):
    text: str  # with a label for each folded paste
    pastes: dict[str, str]

    def unfolded(self) -> str:
        text = self.text
        for label, paste in self.pastes.items():
            text = text.replace(label, paste)
        return text


def _file() -> Path:
    return state_folder() / "drafts.jsonl"


def remember(draft: Draft) -> None:
    """A full disk costs the history, never the prompt."""
    with suppress(OSError):
        private_folder(state_folder())
        with open(os.open(_file(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w") as file:
            file.write(json.dumps(draft) + "\n")


def recall() -> list[Draft]:
    """Oldest first, each once."""
    drafts = []
    with suppress(OSError):
        lines = _file().read_text(errors="replace").splitlines(keepends=True)
        kept = list(dict.fromkeys(reversed(lines)))[:KEPT][::-1]
        for line in kept:
            with suppress(ValueError, TypeError):
                drafts.append(Draft(*json.loads(line)))
        if len(lines) > 2 * KEPT:
            write_private(_file(), "".join(kept))
    return drafts
