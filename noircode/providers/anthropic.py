"""Anthropic Messages."""

import logging
import re
from dataclasses import dataclass

from noircode.protocol.messages import AssistantMessage, FileContent, FinishReason, Json
from noircode.protocol.summary import count_tokens
from noircode.providers.adapter import Adapter, base64_of
from noircode.providers.families import THINKING_BUDGETS, family_of
from noircode.providers.reply import Refusal, Reply, count
from noircode.providers.tools import object_schema, portable_name
from noircode.providers.wire import encode
from noircode.runtime.model import Arguments, Call, ModelRequest, Native, Reasoning, Text, UserTurn, result_of

log = logging.getLogger(__name__)

BASE_URL = "https://api.anthropic.com/v1"
VERSION = "2023-06-01"  # gateways know this one too
CACHE = {"type": "ephemeral"}
LEAST_BUDGET = THINKING_BUDGETS["minimal"]
REASONS: dict[str, FinishReason] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
}
_FIELD_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


@dataclass(eq=False, kw_only=True)
class Anthropic(Adapter):
    base_url: str = BASE_URL

    def _credentials(self) -> dict[str, str]:
        return {"anthropic-version": VERSION, **({"x-api-key": self.api_key} if self.api_key else {})}

    def _path(self) -> str:
        return "messages"

    def _reply(self, request: ModelRequest) -> Reply:
        return MessagesReply()

    def _body(self, request: ModelRequest) -> Json:
        messages: list[Json] = []
        for turn in request.history:
            if isinstance(turn, UserTurn):
                messages.append({"role": "user", "content": _blocks(*self._split(turn.content))})
            else:
                messages += self._step(turn)
        if messages[-1]["role"] == "assistant":  # it would be taken for a prefill, which is refused
            messages.append({"role": "user", "content": _blocks("Continue.", [])})
        _mark_cache(messages)
        limit = self._max_output(request)
        body = {"model": self.model, "stream": True, "max_tokens": limit, **self._thinking(limit, messages)}
        if tools := self._tools(request):
            body["tools"] = tools
        if request.system.strip():
            body["system"] = [{"type": "text", "text": request.system, "cache_control": CACHE}]
        return body | {"messages": messages}

    def _tools(self, request: ModelRequest) -> list[Json]:
        # Without this, a long call is silent until it is whole. Gateways may reject it.
        eager = {"eager_input_streaming": True} if self.base_url.startswith(BASE_URL) else {}
        tools = []
        for name, text, parameters in request.tools:
            schema = object_schema(parameters)
            if all(map(_FIELD_NAME.fullmatch, schema["properties"])):
                tools.append({"name": portable_name(name), "description": text, "input_schema": schema, **eager})
            else:
                log.warning("The tool %s is not offered to %s, which refuses its field names.", name, self.provider)
        return tools

    def _thinking(self, limit: int, messages: list[Json]) -> Json:
        family = family_of(self.model)
        if self.effort == "none" or not (self.effort or ("claude" in self.model and family.efforts)):
            return {}
        if not family.budgeted:
            effort = {"output_config": {"effort": self.effort}} if self.effort else {}
            return {"thinking": {"type": "adaptive", "display": "summarized"}, **effort}
        budget = min(THINKING_BUDGETS.get(self.effort or "", THINKING_BUDGETS["high"]), limit // 2)
        if not self.effort or budget < LEAST_BUDGET or _began_without_thinking(messages):
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}

    def _step(self, step: AssistantMessage) -> list[Json]:
        signed = self._signed(step)
        said: list[Json] = []
        results: list[Json] = []
        for block in step["content"]:
            if block["type"] == "tool":
                id, state = block["id"], block["state"]
                name = portable_name(block["name"])
                said.append({"type": "tool_use", "id": id, "name": name, "input": state["input"]})
                text, images = self._split(result_of(block))
                content = _blocks(text, images) if images else text
                results.append({"type": "tool_result", "tool_use_id": id, "content": content})
                if "error" in state:
                    results[-1]["is_error"] = True
            elif block["type"] == "text":
                if block["text"].strip():
                    said.append({"type": "text", "text": block["text"]})
            elif signed and (native := block.get("native")):
                if "redacted" in native:
                    said.append({"type": "redacted_thinking", "data": native["redacted"]})
                elif "signature" in native:
                    said.append({"type": "thinking", "thinking": block["text"], "signature": native["signature"]})
        while said and "thinking" in said[-1]["type"]:  # a message may not end in a thought
            said.pop()
        turns = (("assistant", said), ("user", results))
        return [{"role": role, "content": content} for role, content in turns if content]


def _blocks(text: str, images: list[FileContent]) -> list[Json]:
    sources = ({"type": "base64", "media_type": image["mime"], "data": base64_of(image)} for image in images)
    return [{"type": "text", "text": text}, *({"type": "image", "source": source} for source in sources)]


def _mark_cache(messages: list[Json]) -> None:
    """Mark this request's end, and the last one's: a mark looks back only 20 blocks."""
    messages[-1]["content"][-1]["cache_control"] = CACHE
    for index in range(len(messages) - 1, 0, -1):
        if messages[index]["role"] == "assistant":
            messages[index - 1]["content"][-1]["cache_control"] = CACHE
            return


def _began_without_thinking(messages: list[Json]) -> bool:
    """Budgeted thinking cannot be turned on in the middle of a run of calls."""
    first = None
    for message in reversed(messages):
        if message["role"] == "assistant":
            first = message["content"][0]
        elif message["content"][0]["type"] != "tool_result":
            break
    return first is not None and "thinking" not in first["type"]


class MessagesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._stop = ""
        self._usage: Json = {}
        self._inputs: dict[int, Json] = {}  # of calls that have had no delta
        self._signatures: dict[int, str] = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(event["index"], event["delta"])
            case "content_block_start":
                self._begin(event["index"], event["content_block"])
            case "message_start":
                self._read_usage(event["message"].get("usage"))
            case "message_delta":
                self._stop = event["delta"].get("stop_reason") or self._stop
                self._read_usage(event.get("usage"))
            case "message_stop":
                if self._stop == "schema_enforcement_failed":
                    raise Refusal({"message": "the model's reply did not fit a tool's schema"})
                self.reason, self.ended = REASONS.get(self._stop, "stop"), True
            case _ if event.get("error"):
                raise Refusal(event)

    def settle(self) -> None:
        for block, input in self._inputs.items():
            self.write(Arguments, block, encode(input).decode())
        for block, signature in self._signatures.items():
            if signature:
                self.add(Native(block, {"signature": signature}))

    def _begin(self, block: int, start: Json) -> None:
        match start["type"]:
            case "text" if start.get("text"):
                self.write(Text, block, start["text"])
            case "thinking":
                self.write(Reasoning, block, start.get("thinking") or "")
                self._signatures[block] = start.get("signature") or ""
            case "redacted_thinking":
                self.write(Reasoning, block, "")
                self.add(Native(block, {"redacted": start["data"]}))
            case "tool_use":
                self.add(Call(block, str(start["id"]), str(start["name"])))
                self._inputs[block] = start.get("input") or {}

    def _read_delta(self, block: int, delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                self.write(Text, block, delta["text"])
            case "thinking_delta":
                self.write(Reasoning, block, delta["thinking"])
            case "signature_delta":
                self._signatures[block] += delta["signature"]
            case "input_json_delta" if delta["partial_json"] and self.kinds.get(block) is Arguments:
                self._inputs.pop(block, None)
                self.write(Arguments, block, delta["partial_json"])

    def _read_usage(self, update: Json | None) -> None:
        if update:
            usage = self._usage = self._usage | {name: n for name, n in update.items() if n is not None}
            reasoning = count(usage, "output_tokens_details", "thinking_tokens")
            self.tokens = count_tokens(
                count(usage, "input_tokens"),
                max(0, count(usage, "output_tokens") - reasoning),
                reasoning,
                count(usage, "cache_read_input_tokens"),
                count(usage, "cache_creation_input_tokens"),
            )
