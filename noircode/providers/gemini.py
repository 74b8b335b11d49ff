"""Gemini's generateContent."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from noircode.protocol.ids import new_id
from noircode.protocol.messages import AssistantMessage, FileContent, FinishReason, Json, ToolBlock
from noircode.protocol.summary import add_tokens, count_tokens
from noircode.providers.adapter import Adapter, base64_of
from noircode.providers.families import THINKING_BUDGETS, family_of
from noircode.providers.reply import Delta, Refusal, Reply, count
from noircode.providers.tools import object_schema, portable_name
from noircode.providers.wire import encode
from noircode.runtime.model import Arguments, Call, ModelRequest, Native, Reasoning, Text, UserTurn, result_of

UNSIGNED = "skip_thought_signature_validator"  # stands in for the signature on another model's call
FILTERED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "IMAGE_SAFETY", "MODEL_ARMOR")
REASONS: dict[str, FinishReason] = {"STOP": "stop", "MAX_TOKENS": "length"}
REASONS |= dict.fromkeys(FILTERED, "content-filter")
FLUKES = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL")


@dataclass(eq=False, kw_only=True)
class Gemini(Adapter):
    base_url: str = "https://generativelanguage.googleapis.com/v1beta"

    image_types = ("image/png", "image/jpeg", "image/webp")

    def _credentials(self) -> dict[str, str]:
        return {"x-goog-api-key": self.api_key} if self.api_key else {}

    def _path(self) -> str:
        return f"models/{quote(self.model.removeprefix('models/'), safe='')}:streamGenerateContent?alt=sse"

    def _reply(self, request: ModelRequest) -> Reply:
        return GeminiReply()

    def _body(self, request: ModelRequest) -> Json:
        body: Json = {"generationConfig": {"maxOutputTokens": self._max_output(request), **self._thinking()}}
        if request.tools:
            functions = [
                {"name": portable_name(name), "description": text, "parametersJsonSchema": object_schema(schema)}
                for name, text, schema in request.tools
            ]
            body["tools"] = [{"functionDeclarations": functions}]
        if request.system.strip():
            body["systemInstruction"] = {"parts": [{"text": request.system}]}
        contents: list[Json] = []
        legacy = bool(re.search(r"gemini-[12]\.", self.model))
        for turn in request.history:
            if isinstance(turn, UserTurn):
                text, images = self._split(turn.content)
                contents.append({"role": "user", "parts": [{"text": text}, *_inline(images)]})
            else:
                contents += self._step(turn, legacy)
        return body | {"contents": contents}

    def _thinking(self) -> Json:
        family, effort = family_of(self.model), self.effort
        if not (effort or family.efforts):
            return {}
        thinking: Json = {"includeThoughts": True}
        if effort and family.budgeted:
            thinking["thinkingBudget"] = 0 if effort == "none" else THINKING_BUDGETS.get(effort, -1)
        elif effort:
            thinking["thinkingLevel"] = effort.upper()
        return {"thinkingConfig": thinking}

    def _step(self, step: AssistantMessage, legacy: bool) -> list[Json]:
        """Before Gemini 3 (`legacy`), calls needed no signature and results held no images."""
        signed = self._signed(step)
        said: list[Json] = []
        results: list[Json] = []
        pictures: list[Json] = []
        for block in step["content"]:
            native = block.get("native", {}) if signed else {}
            if block["type"] == "tool":
                call = {"id": block["id"], "name": portable_name(block["name"])}
                said.append({"functionCall": {**call, "args": block["state"]["input"]}})
                if signature := native.get("thoughtSignature", None if results or legacy else UNSIGNED):
                    said[-1]["thoughtSignature"] = signature
                response, images = self._response(block)
                parts = {"parts": images} if images and not legacy else {}
                results.append({"functionResponse": {**call, "response": response, **parts}})
                pictures += images if legacy else []
            elif block["type"] == "text":
                said += _text_parts(block["text"], native.get("signed", []))
            elif "signed" in native:
                said += [part | {"thought": True} for part in _text_parts(block["text"], native["signed"])]
        if not results and not any(part["text"].strip() for part in said):
            return []
        turns = (("model", said), ("user", results), ("user", pictures))
        return [{"role": role, "parts": parts} for role, parts in turns if parts]

    def _response(self, call: ToolBlock) -> tuple[Json, list[Json]]:
        text, images = self._split(result_of(call))
        return {"error" if "error" in call["state"] else "output": text}, _inline(images)


def _inline(images: list[FileContent]) -> list[Json]:
    return [{"inlineData": {"mimeType": image["mime"], "data": base64_of(image)}} for image in images]


def _text_parts(text: str, signed: list[tuple[int, int, str]]) -> list[Json]:
    """Cut the text apart again, since a signature goes back on the very part that it came on."""
    parts: list[Json] = []
    done = 0
    for start, end, signature in signed:
        parts += [{"text": text[done:start]}, {"text": text[start:end], "thoughtSignature": signature}]
        done = end
    return [part for part in (*parts, {"text": text[done:]}) if any(part.values())]


class GeminiReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._block, self._length = -1, 0
        self._kind: Delta | None = None
        self._signed: dict[int, list[list[int | str]]] = {}
        self._earlier = count_tokens()  # spent before a continuation
        self._token: str | None = None

    def read(self, event: Json) -> None:
        if event.get("error"):
            raise Refusal(event)
        if cause := (event.get("promptFeedback") or {}).get("blockReason"):
            raise Refusal({"type": "invalid_prompt", "message": f"the prompt was blocked ({cause})"})
        if usage := event.get("usageMetadata"):
            self._read_usage(usage)
        for candidate in (event.get("candidates") or ())[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._read_part(part)
            self._token = candidate.get("continuationToken") or self._token
            if reason := candidate.get("finishReason"):
                self._read_reason(reason, candidate.get("finishMessage") or "")

    def settle(self) -> None:
        for block, signed in self._signed.items():
            self.add(Native(block, {"signed": signed}))

    def _read_part(self, part: Json) -> None:
        signature = part.get("thoughtSignature")
        if call := part.get("functionCall"):
            self._block, self._kind = self._block + 1, None
            self.add(Call(self._block, str(call.get("id") or new_id("call")), str(call["name"])))
            self.write(Arguments, self._block, encode(call.get("args") or {}).decode())
            if signature:
                self.add(Native(self._block, {"thoughtSignature": signature}))
        elif (text := part.get("text") or "") or signature:
            kind = Reasoning if part.get("thought") else Text
            if kind is not self._kind:
                self._block, self._kind, self._length = self._block + 1, kind, 0
            self.write(kind, self._block, text)
            start, self._length = self._length, self._length + len(text)
            if signature:
                self._signed.setdefault(self._block, []).append([start, self._length, signature])

    def _read_reason(self, reason: str, detail: str) -> None:
        if reason == "CONTINUATION" and self._token:
            self.continuation, self._token = {"continuationToken": self._token}, None
            self._earlier = self.tokens or self._earlier
        elif reason in REASONS:
            self.reason = REASONS[reason]
        else:
            type = "api_error" if reason in FLUKES else "invalid_request_error"
            raise Refusal({"type": type, "message": f"the reply ended with {reason}. {detail}"})

    def _read_usage(self, usage: Json) -> None:
        read = count(usage, "cachedContentTokenCount")
        fresh = max(0, count(usage, "promptTokenCount") - read)
        output, reasoning = count(usage, "candidatesTokenCount"), count(usage, "thoughtsTokenCount")
        self.tokens = add_tokens(self._earlier, count_tokens(fresh, output, reasoning, read))
