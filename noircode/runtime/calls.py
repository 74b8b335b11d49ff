"""Settle tool calls: validate, apply policy, execute, validate the output and bound the result."""

import asyncio
import json
import logging
from collections.abc import Iterator
from itertools import groupby

from noircode.protocol.messages import AssistantMessage, Json, ToolBlock
from noircode.protocol.text import clip
from noircode.protocol.transcript import calls_of
from noircode.runtime.assistant import Assistant
from noircode.runtime.errors import Parked, ToolError, TurnFailed
from noircode.runtime.tool import Tool, ToolContext, ToolResult
from noircode.runtime.turn import Turn
from noircode.store.contract import StoreError, ToolStep

logger = logging.getLogger(__name__)
SIDE_BY_SIDE = 16
OUTCOME_UNKNOWN = (
    "The server stopped while this call was running, so its outcome is unknown. It was not run again. "
    "Check what it did before you repeat it."
)


async def settle_calls(turn: Turn, assistant: Assistant, step: AssistantMessage) -> None:
    """Raises `Parked` when a call has to wait; those after it wait too."""
    for batch in _batches(assistant, [call for call in calls_of(step) if call["state"]["status"] == "running"]):
        await assistant.before_calls(len(calls_of(step)))
        work = [_settle(assistant, call, ToolContext(turn, step["id"], call["id"], assistant.deps)) for call in batch]
        if len(work) == 1:
            await work[0]
            continue
        ends = await asyncio.gather(*work, return_exceptions=True)
        if stops := [end for end in ends if end is not None]:
            raise min(stops, key=lambda stop: isinstance(stop, Parked))


def _batches(assistant: Assistant, calls: list[ToolBlock]) -> Iterator[list[ToolBlock]]:
    """Neighbours that only read run side by side; writes keep their order."""

    def shares(call: ToolBlock) -> bool:
        tool = assistant.tools.get(call["name"])
        return tool is not None and (tool.concurrent or tool.retry == "safe")

    for together, group in groupby(calls, shares):
        run, size = list(group), SIDE_BY_SIDE if together else 1
        yield from (run[start : start + size] for start in range(0, len(run), size))


async def _settle(assistant: Assistant, call: ToolBlock, context: ToolContext) -> None:
    turn, tool = context.turn, assistant.tools.get(call["name"])
    limit = turn.limits.tool_result_bytes
    if tool and tool.max_output_bytes:
        limit = min(limit, tool.max_output_bytes)

    def shown(text: str) -> str:
        return clip(assistant.redact(text, context), limit)

    outcome: Json
    try:
        if tool is None:
            raise ToolError(f"There is no tool {call['name']!r}. The tools are: {', '.join(assistant.tools)}.")
        result = await _attempt(assistant, tool, call["state"]["input"], context)
        content = [{"type": "text", "text": shown(result.text) or "(no output)"}, *result.files]
        outcome, metadata = {"content": content}, result.metadata
    except ToolError as error:
        outcome, metadata = {"error": {**error.failure, "message": shown(str(error))}}, error.metadata
    try:
        json.dumps(metadata, allow_nan=False)  # or no commit of this turn could succeed
    except (TypeError, ValueError) as error:
        message = f"{call['name']} ran but returned metadata that is not JSON: {error}."
        outcome, metadata = {"error": ToolError(message, "tool.output").failure}, {}
    turn.requests.close(call["id"])
    turn.emit(
        "session.tool.failed" if "error" in outcome else "session.tool.success",
        assistantMessageID=context.message_id,
        id=call["id"],
        metadata=assistant.redact(metadata, context),
        executed=False,  # In the shared wire format this means "run by the provider".
        **outcome,
    )


async def _attempt(assistant: Assistant, tool: Tool, arguments: Json, context: ToolContext) -> ToolResult:
    turn, key = context.turn, context.idempotency_key
    if tool.retry == "never" and key in turn.steps:
        raise ToolError(OUTCOME_UNKNOWN, "tool.unknown")
    try:
        input = await tool.admit(arguments, context)
        if tool.retry == "never":
            turn.record_step(ToolStep(key, done=False))
        return await assistant.invoke(tool, input, context)
    except ToolError, TurnFailed, StoreError:
        raise
    except Exception as error:
        logger.exception("The tool %s failed", tool.name)
        raise ToolError(f"{tool.name} failed: {type(error).__name__}: {error}") from error
