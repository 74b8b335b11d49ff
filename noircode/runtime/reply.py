"""Turn a model's stream of parts into events."""

import json
import math
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

from noircode.protocol.messages import Json
from noircode.runtime.call_ids import CallIds
from noircode.runtime.model import (
    Arguments,
    Call,
    Finish,
    Model,
    ModelError,
    ModelRequest,
    Native,
    Part,
    Reasoning,
    Text,
)
from noircode.runtime.turn import Turn

MAX_REPLY_CHARACTERS = 32_000_000
MAX_CALLS = 256  # Each call stores the whole step again, so the cost of a step grows as their square.


@dataclass
class _Block:
    prefix: str  # of its events
    target: Json  # the fields that name it in them
    name: str = ""
    excess: bool = False  # the first call past the limit, whose result speaks for the rest
    pieces: list[str] = field(default_factory=list)
    native: Json = field(default_factory=dict)


class Reply:
    def __init__(self, turn: Turn, message_id: str, ids: CallIds) -> None:
        self._turn, self._ids, self._step = turn, ids, {"assistantMessageID": message_id}
        self._blocks: dict[int, _Block] = {}
        self._dropped: set[int] = set()  # the calls after the first that is past the limit
        self._calls = 0
        self._size = 0

    async def receive(self, model: Model, request: ModelRequest) -> None:
        """Nothing can run until the whole reply has come."""
        finish = None
        async with aclosing(model.stream(request)) as parts:
            async for part in parts:
                if isinstance(part, Finish):
                    finish = part
                else:
                    self._take(part)
        if finish is None:
            raise ModelError("transient", "The model's reply was cut off.")
        self._end(finish)

    def _take(self, part: Part) -> None:
        match part:
            case Text(block, text) | Reasoning(block, text) | Arguments(block, text):
                if block not in self._blocks:
                    if block in self._dropped:
                        return
                    kind = "reasoning" if isinstance(part, Reasoning) else "text"
                    self._begin(block, _Block(f"session.{kind}", {**self._step, "ordinal": len(self._blocks)}))
                self._extend(self._blocks[block], text)
            case Call(block) if self._calls > MAX_CALLS:
                self._dropped.add(block)
            case Call(block, id, name):
                self._calls += 1
                target = {**self._step, "id": self._ids.claim(id)}
                self._begin(block, _Block("session.tool.input", target, name, excess=self._calls > MAX_CALLS))
            case Native(block, data) if block not in self._dropped:
                self._blocks[block].native.update(data)

    def _emit(self, block: _Block, stage: str, **data: Any) -> None:
        type: Any = f"{block.prefix}.{stage}"
        self._turn.emit(type, **block.target, **data)

    def _begin(self, key: int, block: _Block) -> None:
        self._blocks[key] = block
        self._emit(block, "started", **({"name": block.name} if "id" in block.target else {}))

    def _extend(self, block: _Block, text: str) -> None:
        self._size += len(text)
        if self._size > MAX_REPLY_CHARACTERS:
            raise ModelError("invalid", f"The model's reply passed {MAX_REPLY_CHARACTERS:,} characters.")
        if text:
            block.pieces.append(text)
            type: Any = f"{block.prefix}.delta"
            self._turn.journal.stream(type, block.target, text)

    def _end(self, finish: Finish) -> None:
        for block in self._blocks.values():
            text, native = "".join(block.pieces), {"native": block.native} if block.native else {}
            if "id" in block.target:
                self._emit(block, "ended", text=text)
                self._call(block, text, native, cut_off=finish.reason in ("length", "content-filter"))
            else:
                self._emit(block, "ended", text=text, **native)
        totals = {"finish": finish.reason, "tokens": finish.tokens, "cost": finish.cost}
        self._turn.emit("session.step.streamed", **self._step, **totals)

    def _call(self, block: _Block, text: str, native: Json, cut_off: bool) -> None:
        arguments, problem = _parse(text)
        if cut_off:
            problem = "The reply was cut off, so this call was not run. If it was long, work in smaller pieces."
        elif block.excess:
            problem = (
                f"A reply may make {MAX_CALLS} calls at most. The last {1 + len(self._dropped)}, from this one on, "
                "were not run. Make them in your next reply."
            )
        self._turn.emit(
            "session.tool.called", **block.target, name=block.name, input=arguments, executed=False, **native
        )
        if problem:
            error = {"type": "tool.input", "message": problem}
            self._turn.emit("session.tool.failed", **block.target, error=error, metadata={}, executed=False)


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"the number {text[:20]} is too large")
    return number


def _parse(text: str) -> tuple[Json, str | None]:
    try:
        arguments = json.loads(text.strip() or "{}", strict=False, parse_constant=str, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        return {}, f"The arguments are not valid JSON ({error}). Call the tool again."
    return (arguments, None) if isinstance(arguments, dict) else ({}, "The arguments must be a JSON object.")
