"""Summarise messages: by the model, in as many pieces as its window needs, or without it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from itertools import accumulate, takewhile

from noircode.agent import prompts
from noircode.agent.window import BYTES_PER_TOKEN
from noircode.protocol.messages import Message
from noircode.protocol.text import clip
from noircode.runtime.history import project
from noircode.runtime.model import Finish, Model, ModelError, ModelRequest, Text, UserTurn, result_of
from noircode.runtime.retries import with_retries
from noircode.runtime.turn import Turn

MAX_SUMMARY_TOKENS = 8_000
SMALLEST_PIECE_BYTES = 1_000


def _entries(messages: Sequence[Message], call_bytes: int) -> Iterator[str]:
    for entry in project(messages)[1]:
        if isinstance(entry, UserTurn):
            yield "USER: " + "\n".join(item["text"] if item["type"] == "text" else "(image)" for item in entry.content)
            continue
        for block in entry["content"]:
            if block["type"] == "text":
                yield f"AGENT: {block['text']}"
            elif block["type"] == "tool":
                arguments = clip(json.dumps(block["state"]["input"], ensure_ascii=False), call_bytes)
                result = "\n".join(item["text"] for item in result_of(block) if item["type"] == "text")
                yield f"CALL {block['name']} {arguments}\n{clip(result, call_bytes)}"


def digest(messages: Sequence[Message], size: int) -> str:
    """What can be said without a model: all that the user wrote, then the latest of the rest."""
    entries = list(_entries(messages, 200))
    asked = "\n\n".join(entry for entry in entries if entry.startswith("USER: "))
    done = "\n".join(entry for entry in entries if not entry.startswith("USER: "))
    return f"No summary could be written, so these are extracts.\n\n{clip(asked, size // 2)}\n\n{done[-size // 2 :]}"


async def complete(model: Model, request: ModelRequest, heard: Callable[[str], None]) -> tuple[str, Finish]:
    """The text of one reply that calls no tools."""
    pieces = []
    async with aclosing(model.stream(request)) as parts:
        async for part in parts:
            if isinstance(part, Text):
                pieces.append(part.text)
                heard(part.text)
            elif isinstance(part, Finish):
                return "".join(pieces).strip(), part
    raise ModelError("transient", "The model's reply was cut off.")


class Summariser:
    def __init__(self, turn: Turn, model: Model, focus: str) -> None:
        self._turn, self._model = turn, model
        self._task = prompts.SUMMARISE + (f"\nThe user asks you to focus on: {focus}" if focus else "")
        self._target: dict[str, object] = {}
        self._streamed = False

    @property
    def size(self) -> int:
        """The most tokens that a summary may take."""
        return min(MAX_SUMMARY_TOKENS, self._model.info.output, self._model.info.context // 6)

    async def summarise(self, messages: Sequence[Message]) -> str:
        """Each piece is summarised together with the summary of those before it."""
        entries = list(_entries(messages, 2_000))
        summary, piece_bytes = "", self._model.info.context // 2 * BYTES_PER_TOKEN
        while entries:
            sizes = accumulate(len(entry.encode(errors="replace")) for entry in entries)
            count = sum(1 for _ in takewhile(piece_bytes.__ge__, sizes)) or 1
            piece = "".join(f"{clip(entry, piece_bytes)}\n\n" for entry in entries[:count])
            try:
                summary = await self._ask(summary, piece)
                del entries[:count]
            except ModelError as error:
                piece_bytes = min(piece_bytes, len(piece.encode())) // 2
                if error.kind != "overflow" or piece_bytes < SMALLEST_PIECE_BYTES:
                    raise
        return summary

    async def _ask(self, so_far: str, piece: str) -> str:
        earlier = f"<summary-so-far>\n{so_far}\n</summary-so-far>\n\n" if so_far else ""
        prompt = UserTurn([{"type": "text", "text": f"{earlier}<transcript>\n{piece}</transcript>\n\n{self._task}"}])
        request = ModelRequest(prompts.SUMMARISER, [prompt], max_output=self.size)

        async def attempt() -> tuple[str, Finish]:
            if self._streamed:
                self._turn.emit("session.compaction.delta", text="", reset=True)
            return await complete(self._model, request, self._stream)

        text, finish = await with_retries(self._turn, attempt, {})
        usage = {"model": self._model.info.ref, "tokens": finish.tokens, "cost": finish.cost}
        self._turn.emit("session.usage.recorded", source="compaction", **usage)
        if not text or finish.reason == "content-filter":
            raise ModelError("invalid", "The model wrote no summary.")
        return text

    def _stream(self, text: str) -> None:
        self._streamed = True
        self._turn.journal.stream("session.compaction.delta", self._target, text)
