"""OpenAI Responses, with nothing stored on the server."""

from dataclasses import dataclass

from noircode.protocol.messages import AssistantMessage, Block, Content, Json
from noircode.providers.adapter import Adapter
from noircode.providers.families import family_of
from noircode.providers.reply import Delta, Refusal, Reply, count, split_totals
from noircode.providers.tools import object_schema, portable_name
from noircode.providers.wire import encode
from noircode.runtime.model import Arguments, Call, ModelRequest, Native, Reasoning, Text, UserTurn, result_of

LEAST_OUTPUT = 16
MAX_ID = 64
DELTAS: dict[str, Delta] = {
    "response.output_text.delta": Text,
    "response.refusal.delta": Text,
    "response.reasoning_summary_text.delta": Reasoning,
    "response.reasoning_text.delta": Reasoning,
    "response.function_call_arguments.delta": Arguments,
}
KINDS: dict[str, Delta] = {"message": Text, "reasoning": Reasoning, "function_call": Arguments}


@dataclass(eq=False, kw_only=True)
class OpenAIResponses(Adapter):
    base_url: str = "https://api.openai.com/v1"

    def _path(self) -> str:
        return "responses"

    def _reply(self, request: ModelRequest) -> Reply:
        return ResponsesReply(self._max_output(request))

    def _max_output(self, request: ModelRequest) -> int:
        return max(super()._max_output(request), LEAST_OUTPUT)

    def _body(self, request: ModelRequest) -> Json:
        limit = self._max_output(request)
        body: Json = {"model": self.model, "stream": True, "store": False, "max_output_tokens": limit}
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key[-MAX_ID:]
        if self.effort or family_of(self.model).efforts:
            body["include"] = ["reasoning.encrypted_content"]
            body["reasoning"] = {"summary": "auto"} if self.dialect.summarise_reasoning else {}
            if self.effort:
                body["reasoning"]["effort"] = self.effort
        if request.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "name": portable_name(name),
                    "description": text,
                    "parameters": object_schema(schema),
                    "strict": False,
                }
                for name, text, schema in request.tools
            ]
        if request.system.strip():
            body["instructions"] = request.system
        items: list[Json] = []
        for turn in request.history:
            if isinstance(turn, UserTurn):
                items.append({"role": "user", "content": self._content(turn.content)})
            else:
                items += self._step(turn)
        return body | {"input": items}

    def _content(self, content: list[Content]) -> str | list[Json]:
        text, images = self._split(content)
        pictures = [{"type": "input_image", "image_url": image["uri"], "detail": "auto"} for image in images]
        return [{"type": "input_text", "text": text}, *pictures] if pictures else text

    def _step(self, step: AssistantMessage) -> list[Json]:
        # An item's id ties it to the reasoning before it, so ids are sent only with all the reasoning.
        signed = self._signed(step) and all(map(_replayable, step["content"]))
        items: list[Json] = []
        results: list[Json] = []
        for block in step["content"]:
            kept = block.get("native", {}).get("item", {}) if signed else {}
            if block["type"] == "tool":
                id, arguments = block["id"], encode(block["state"]["input"]).decode()
                call = {"call_id": id, "name": portable_name(block["name"]), "arguments": arguments}
                items.append({"type": "function_call", **kept, **call})
                output = self._content(result_of(block))
                results.append({"type": "function_call_output", "call_id": id, "output": output})
            elif block["type"] == "reasoning":
                items += [kept] if kept else []
            elif "id" in kept:
                content = [{"type": "output_text", "text": block["text"], "annotations": []}]
                items.append({"type": "message", "role": "assistant", **kept, "content": content})
            elif block["text"].strip():
                items.append({"type": "message", "role": "assistant", "content": block["text"]})
        while items and items[-1]["type"] == "reasoning":  # each needs the item that followed it
            items.pop()
        return items + results

    def _mend(self, complaint: str, request: ModelRequest) -> bool:
        if "reasoning summaries" in complaint or "reasoning.summary" in complaint:
            return self._change_dialect(summarise_reasoning=False)
        return super()._mend(complaint, request)


def _replayable(block: Block) -> bool:
    if block["type"] != "reasoning":
        return True
    item = block.get("native", {}).get("item", {})
    return bool(item.get("encrypted_content") or item.get("content"))


class ResponsesReply(Reply):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self._items: list[Json] = []  # by block
        self._blocks: dict[int | str, int] = {}  # by index and by id: llama.cpp sends no index
        self._streamed: set[int] = set()

    def read(self, event: Json) -> None:
        name = event.get("type")
        if kind := DELTAS.get(name or ""):
            self._read_delta(kind, event)
        elif name == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self._read_delta(Reasoning, event | {"delta": "\n\n"})
        elif name in ("response.output_item.added", "response.output_item.done"):
            self._read_item(event["item"], event.get("output_index"))
        elif name in ("response.completed", "response.incomplete"):
            self._read_end(event["response"], whole=name == "response.completed")
        elif name == "response.failed":
            raise Refusal(event["response"].get("error") or {"message": "the response failed"})
        elif name == "error" or event.get("error"):
            raise Refusal(event)

    def settle(self) -> None:
        for block, item in enumerate(self._items):
            if kind := KINDS.get(item["type"]):
                if block not in self._streamed:
                    self.write(kind, block, _text_of(item))
                if item.get("id"):
                    names = item if kind is Reasoning else ("id", "status", "phase")
                    self.add(Native(block, {"item": {n: item[n] for n in names if item.get(n) is not None}}))

    def _find(self, *keys: int | str | None) -> int | None:
        return next((self._blocks[key] for key in keys if key in self._blocks), None)

    def _read_delta(self, kind: Delta, event: Json) -> None:
        block = self._find(event.get("output_index"), event.get("item_id"))
        block = len(self._items) - 1 if block is None else block
        if event["delta"] and KINDS[self._items[block]["type"]] is kind:
            self._streamed.add(block)
            self.write(kind, block, event["delta"])

    def _read_item(self, item: Json, index: int | None) -> None:
        keys = [index] if index is not None else []
        keys += filter(None, (item.get("id"), item.get("call_id")))
        block = self._find(*(keys if index is None else [index]))
        if block is None:
            block = len(self._items)
            self._items.append(item)
            if (kind := KINDS.get(item["type"])) is Arguments:
                self.add(Call(block, str(item.get("call_id") or item["id"]), str(item["name"])))
            elif kind:
                self.write(kind, block, "")
        self._items[block] = item
        self._blocks |= dict.fromkeys(keys, block)

    def _read_end(self, response: Json, whole: bool) -> None:
        if not self._items:
            for index, item in enumerate(response.get("output") or ()):
                self._read_item(item, index)
        for item in response.get("output") or ():  # Azure sends the encrypted reasoning only here
            if (secret := item.get("encrypted_content")) and (block := self._find(item.get("id"))) is not None:
                self._items[block]["encrypted_content"] = self._items[block].get("encrypted_content") or secret
        if usage := response.get("usage"):
            whole = whole and count(usage, "output_tokens") != self._limit  # llama.cpp says `completed` regardless
            self.tokens = split_totals(
                count(usage, "input_tokens"),
                count(usage, "output_tokens"),
                count(usage, "output_tokens_details", "reasoning_tokens"),
                count(usage, "input_tokens_details", "cached_tokens"),
                count(usage, "input_tokens_details", "cache_write_tokens"),
            )
        cause = (response.get("incomplete_details") or {}).get("reason")
        self.reason = "content-filter" if cause == "content_filter" else "stop" if whole else "length"
        self.ended = True


def _text_of(item: Json) -> str:
    if item["type"] == "function_call":
        return str(item.get("arguments") or "")
    parts = item.get("summary") or item.get("content") or ()
    return "\n\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
