"""Give each tool call an id of its own. Some servers give every call the same one, and keys are made from it."""

import os
import re
from collections.abc import Sequence

from noircode.protocol.messages import Message
from noircode.protocol.transcript import calls_of

_PORTABLE = re.compile(r"[a-zA-Z0-9_-]{1,40}")


class CallIds:
    def __init__(self, history: Sequence[Message]) -> None:
        self._taken = {call["id"] for step in history if step["type"] == "assistant" for call in calls_of(step)}
        # A compaction hides earlier ids, of which only a short one is likely to come again.
        self._shortest = 16 if any(message["type"] == "compaction" for message in history) else 1

    def claim(self, id: str) -> str:
        if id in self._taken or len(id) < self._shortest or not _PORTABLE.fullmatch(id):
            id = f"call_{os.urandom(10).hex()}"
        self._taken.add(id)
        return id
