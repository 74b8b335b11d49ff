"""Turn a provider's events into parts."""

from abc import ABC, abstractmethod

from noircode.protocol.messages import FinishReason, Json, Tokens
from noircode.protocol.summary import count_tokens
from noircode.providers.wire import decode, encode, join_halves
from noircode.runtime.model import Arguments, Call, Native, Part, Reasoning, Text

Delta = type[Text] | type[Reasoning] | type[Arguments]


class Refusal(Exception):
    """An error that came inside the stream, with the provider's own description of it."""

    def __init__(self, body: Json) -> None:
        self.body = body


class Reply(ABC):
    """One streamed reply. Adjacent deltas of one block are merged until they are taken."""

    def __init__(self) -> None:
        self.reason: FinishReason | None = None  # set by the provider's own mark of completion
        self.ended = False  # nothing more will come, not even usage
        self.tokens: Tokens | None = None
        self.cost: float | None = None
        self.continuation: Json | None = None  # fields with which to ask for the rest
        self.kinds: dict[int, Delta] = {}  # of the blocks that have begun
        self._parts: list[Part] = []
        self._run: tuple[Delta, int] | None = None
        self._pieces: list[str] = []
        self._halves: dict[int, str] = {}  # by block: the start of a character whose end has yet to come

    @abstractmethod
    def read(self, event: Json) -> None: ...

    def end(self) -> None:
        """The stream said `[DONE]`."""
        self.ended = True

    def settle(self) -> None:  # noqa: B027
        """The reply is complete: add what was held back."""

    def write(self, kind: Delta, block: int, text: str) -> None:
        if self._run != (kind, block):
            self._flush()
            if self.kinds.setdefault(block, Text if kind is Arguments else kind) is not kind:
                raise ValueError("a delta does not suit its block")
            self._run = kind, block
        self._pieces.append(text)

    def add(self, part: Call | Native) -> None:
        self._flush()
        self._parts.append(type(part)(*decode(encode(part))))  # without halves of characters
        if isinstance(part, Call):
            if part.block in self.kinds:
                raise ValueError("a block began twice")
            self.kinds[part.block] = Arguments

    def take(self) -> list[Part]:
        self._flush()
        parts, self._parts = self._parts, []
        return parts

    def _flush(self) -> None:
        if self._run:
            kind, block = self._run
            text = self._halves.pop(block, "") + "".join(self._pieces)
            if "\ud800" <= text[-1:] <= "\udbff":
                text, self._halves[block] = text[:-1], text[-1]
            self._parts.append(kind(block, text if text.isascii() else join_halves(text)))
            self._run, self._pieces = None, []


def count(usage: Json, *path: str) -> int:
    """A number in a usage report, where any level may be null or missing."""
    for name in path[:-1]:
        usage = usage.get(name) or {}
    return max(0, int(usage.get(path[-1]) or 0))


def split_totals(prompt: int, completion: int, reasoning: int, read: int, write: int) -> Tokens:
    """From totals that include the cached and the reasoning tokens."""
    return count_tokens(max(0, prompt - read - write), max(0, completion - reasoning), reasoning, read, write)
