"""OpenAI Chat Completions, and the many servers that imitate it."""

import re
from dataclasses import dataclass, field

from noircode.protocol.ids import new_id
from noircode.protocol.messages import AssistantMessage, FileContent, FinishReason, Json
from noircode.providers.adapter import Adapter
from noircode.providers.dialect import Dialect
from noircode.providers.reply import Refusal, Reply, count, split_totals
from noircode.providers.think_tags import ThinkTags
from noircode.providers.tools import digest, object_schema, portable_name
from noircode.providers.wire import decode, encode, join_halves
from noircode.runtime.model import Arguments, Call, ModelRequest, Native, Reasoning, Text, UserTurn, result_of

REASONING, TEXT, FIRST_CALL = range(3)
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
REASONS: dict[str, FinishReason] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "content-filter",
}
FAILED_REASONS = ("error", "abort", "aborted", "insufficient_system_resource")


@dataclass(eq=False, kw_only=True)
class OpenAIChat(Adapter):
    base_url: str = "https://api.openai.com/v1"

    def _path(self) -> str:
        return "chat/completions"

    def _reply(self, request: ModelRequest) -> Reply:
        return ChatReply(self.dialect)

    def _body(self, request: ModelRequest) -> Json:
        dialect = self.dialect
        body: Json = {"model": self.model, "stream": True, dialect.max_output_field: self._max_output(request)}
        if dialect.ask_for_usage:
            body["stream_options"] = {"include_usage": True}
        if effort := self.effort:
            body |= {"reasoning": {"effort": effort}} if dialect.nested_effort else {"reasoning_effort": effort}
        if request.tools:
            functions = (
                {"name": portable_name(name), "description": text, "parameters": object_schema(schema)}
                for name, text, schema in request.tools
            )
            body["tools"] = [{"type": "function", "function": function} for function in functions]
        messages: list[Json] = [{"role": "system", "content": request.system}] if request.system.strip() else []
        for turn in request.history:
            if isinstance(turn, UserTurn):
                self._add_user(messages, *self._split(turn.content))
            else:
                self._add_step(messages, turn)
        if dialect.mark_claude_cache and "claude" in self.model:
            _mark_cache(messages[0])
            _mark_cache(messages[-1])
        return body | {"messages": messages}

    def _add_user(self, messages: list[Json], text: str, images: list[FileContent]) -> None:
        if self.dialect.alternate_roles and messages and messages[-1]["role"] in ("user", "tool"):
            messages.append({"role": "assistant", "content": "Noted."})
        pictures = [{"type": "image_url", "image_url": {"url": image["uri"]}} for image in images]
        content = [{"type": "text", "text": text}, *pictures] if pictures else text
        messages.append({"role": "user", "content": content})

    def _add_step(self, messages: list[Json], step: AssistantMessage) -> None:
        dialect, signed = self.dialect, self._signed(step)
        message: Json = {"role": "assistant", "content": ""}
        calls, results, images = [], [], []
        for block in step["content"]:
            native = block.get("native") if signed else None
            if block["type"] == "tool":
                id = digest(block["id"]) if dialect.short_call_ids else block["id"]
                arguments = encode(block["state"]["input"]).decode()
                function = {"name": portable_name(block["name"]), "arguments": arguments}
                calls.append({"id": id, "type": "function", "function": function})
                if native and "extra_content" in native:
                    calls[-1]["extra_content"] = native["extra_content"]
                text, shown = self._split(result_of(block))
                results.append({"role": "tool", "tool_call_id": id, "content": text})
                images += shown
            elif block["type"] == "text":
                message["content"] += block["text"]
            elif native and dialect.echo_reasoning:
                if "reasoning_details" in native:
                    message["reasoning_details"] = native["reasoning_details"]
                elif "field" in native:
                    message[native["field"]] = block["text"]
        if calls:
            message["tool_calls"] = calls
        elif not message["content"].strip():
            return
        if dialect.always_echo_reasoning:
            message.setdefault("reasoning_content", "")
        messages.append(message)
        messages += results
        if images:
            self._add_user(messages, "The images from those results:", images)

    def _mend(self, complaint: str, request: ModelRequest) -> bool:
        if "max_completion_tokens" in complaint and "nsupported" in complaint:
            return self._change_dialect(max_output_field="max_completion_tokens")
        if "stream_options" in complaint:
            return self._change_dialect(ask_for_usage=False)
        if re.search(r"roles must alternate|role 'user' after role 'tool'", complaint):
            return self._change_dialect(alternate_roles=True)
        if re.search(r"reasoning_content.{0,40}(passed back|missing)|Missing .reasoning_content", complaint):
            return self._change_dialect(always_echo_reasoning=True)
        if re.search(r"'reasoning(_content)?' is unsupported", complaint):
            return self._change_dialect(echo_reasoning=False)
        return super()._mend(complaint, request)


def _mark_cache(message: Json) -> None:
    if isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    message["content"][0]["cache_control"] = {"type": "ephemeral"}


@dataclass
class _Call:
    block: int
    index: int | None
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json | None = None

    def is_whole(self) -> bool:
        if not self.arguments or self.arguments[-1].rstrip()[-1:] not in ("}", ""):
            return False
        try:
            return isinstance(decode(join_halves("".join(self.arguments)).encode()), dict)
        except ValueError:
            return False


class ChatReply(Reply):
    def __init__(self, dialect: Dialect) -> None:
        super().__init__()
        self._dialect = dialect
        self._calls: list[_Call] = []
        self._reasoning: Json = {}
        self._spoke = False
        self._tags = ThinkTags()

    def read(self, event: Json) -> None:
        if event.get("error") or event.get("object") == "error":
            raise Refusal(event)
        for choice in event.get("choices") or ():
            if delta := choice.get("delta"):
                if len(delta) > 1 or "content" not in delta:
                    self._read_reasoning(delta)
                if content := delta.get("content") or delta.get("refusal"):
                    self._read_content(content)
                for piece in delta.get("tool_calls") or ():
                    self._read_call(piece)
            if reason := choice.get("finish_reason"):
                if reason in FAILED_REASONS:
                    raise Refusal(choice.get("error") or {"message": f"the reply ended with `{reason}`"})
                self.reason = REASONS.get(reason, self.reason or "stop")
        if usage := event.get("usage"):
            self._read_usage(usage)

    def end(self) -> None:
        super().end()
        if self._dialect.empty_is_overflow and not (self._spoke or self._calls or self._reasoning or self.tokens):
            raise Refusal({"code": "context_length_exceeded", "message": "the prompt does not fit the context"})
        if not self._dialect.require_finish_reason:
            self.reason = self.reason or "stop"

    def settle(self) -> None:
        self._read_tagged("", last=True)
        if self._reasoning:
            self.add(Native(REASONING, self._reasoning))
        for call in self._calls:
            if not call.name and call.arguments:  # the loop tells the model that there is no such tool
                self._begin(call, "unnamed")
            if call.name and call.extra:
                self.add(Native(call.block, {"extra_content": call.extra}))

    def _read_content(self, content: str | list[Json]) -> None:
        self._spoke = True
        if isinstance(content, str):
            if self._tags.place == "answer":
                self.write(Text, TEXT, content)
            else:
                self._read_tagged(content)
            return
        for item in content:  # Mistral
            if item.get("type") == "thinking":
                self.write(Reasoning, REASONING, "".join(piece.get("text", "") for piece in item["thinking"]))
            elif item.get("text"):
                self.write(Text, TEXT, item["text"])

    def _read_tagged(self, content: str, last: bool = False) -> None:
        for thought, text in self._tags.split(content, last):
            self.write(Reasoning if thought else Text, REASONING if thought else TEXT, text)

    def _read_reasoning(self, delta: Json) -> None:
        for name in REASONING_FIELDS:
            if text := delta.get(name):
                self._reasoning["field"] = name
                self.write(Reasoning, REASONING, text)
                break
        for detail in delta.get("reasoning_details") or ():
            if not self._reasoning:
                self.write(Reasoning, REASONING, "")
            details = self._reasoning.setdefault("reasoning_details", [])
            last = details[-1] if details else {}
            key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type"))
            if key and all(last.get(name) == detail.get(name) for name in ("type", "index")):
                text = (last.get(key) or "") + (detail.get(key) or "")
                last |= {name: value for name, value in detail.items() if value} | {key: text}
            else:
                details.append(detail)

    def _read_call(self, piece: Json) -> None:
        function = piece.get("function") or {}
        id, name, text = str(piece.get("id") or ""), function.get("name") or "", function.get("arguments")
        text = text if isinstance(text, str) else "" if text is None else encode(text).decode()
        call = self._continued(piece.get("index"), id, name, text)
        if call is None:
            if self._calls and not (id or name) and piece.get("index") == self._calls[-1].index:
                name = self._calls[-1].name  # its opening piece looked like a repeat
            call = _Call(FIRST_CALL + len(self._calls), piece.get("index"))
            self._calls.append(call)
        elif text.startswith("{") and call.is_whole() and text == "".join(call.arguments):
            text = ""  # sent again, whole
        call.id, call.extra = call.id or id, piece.get("extra_content") or call.extra
        if name and not call.name:
            self._begin(call, name)
        if text:
            call.arguments.append(text)
            if call.name:
                self.write(Arguments, call.block, text)

    def _continued(self, index: int | None, id: str, name: str, text: str) -> _Call | None:
        """The call that a piece belongs to, if it does not start one. Servers get each field wrong."""
        latest = self._calls[::-1]
        placed = [call for call in latest if index is None or call.index == index]
        if not placed:
            return None if id or name or not latest or latest[0].is_whole() else latest[0]
        call = next((call for call in placed if id and call.id == id), placed[0])
        if id and call.id and id != call.id:
            return None if name or not text or call.is_whole() else call
        if name and call.name and name != call.name and call.is_whole():
            return None
        opens_another = text.lstrip().startswith("{") and call.is_whole()
        return None if opens_another and text != "".join(call.arguments) else call

    def _begin(self, call: _Call, name: str) -> None:
        call.name = name
        self.add(Call(call.block, call.id or new_id("call"), str(name)))
        if call.arguments:
            self.write(Arguments, call.block, "".join(call.arguments))

    def _read_usage(self, usage: Json) -> None:
        prompt, completion = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
        reasoning = count(usage, "completion_tokens_details", "reasoning_tokens")
        if count(usage, "total_tokens") == prompt + completion + reasoning:  # xAI counts reasoning apart
            completion += reasoning
        read = count(usage, "prompt_tokens_details", "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
        write = count(usage, "prompt_tokens_details", "cache_write_tokens")
        self.tokens = split_totals(prompt, completion, reasoning, read, write)
        if isinstance(cost := usage.get("cost"), int | float) and not usage.get("is_byok"):
            self.cost = float(cost)
