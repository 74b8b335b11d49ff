"""Strict fakes of the four APIs. Each refuses what the real one is documented to refuse."""

import base64
import hashlib
import json
import re
from collections import deque
from dataclasses import dataclass, field

from tests.providers.loopback import Loopback, as_json, sse

KEY = "sk-test-0123456789"


@dataclass
class Answer:
    """Costs 500 prompt tokens, 400 of them cached, and 30 of output, 10 of them reasoning."""

    text: str = ""
    thought: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments)
    length: bool = False


class Rejected(Exception):
    pass


def need(condition, message):
    if not condition:
        raise Rejected(message)


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def sign(*what):
    return base64.b64encode(hashlib.sha256(json.dumps(what).encode()).digest()[:30]).decode()


def check_tools(pairs, pattern):
    names = [name for name, _ in pairs]
    need(len(set(names)) == len(names), "tool names must be unique")
    for name, schema in pairs:
        need(re.fullmatch(pattern, name), "a tool's name does not match the pattern")
        need(schema.get("type") == "object" and "properties" in schema, "a schema must be an object")
        need(not {"anyOf", "oneOf", "allOf"} & set(schema), "a schema's root may not combine schemas")


class Vendor(Loopback):
    """Plays `script`: answers, or raw responses."""

    def __init__(self, tls=None):
        super().__init__(tls=tls)
        self.script, self.rejections = deque(), []
        self.sees_images = True

    def answer(self, request):
        if self.key_of(request) != KEY:
            return self.error(401, f"Incorrect API key provided: {self.key_of(request)}")
        if request.method == "GET":
            return as_json({"data": [{"id": self.model}]})
        try:
            need(request.path.endswith(self.path), "no such path")
            self.check(request)
        except Rejected as rejected:
            self.rejections.append(str(rejected))
            return self.error(400, str(rejected))
        step = self.script.popleft() if self.script else Answer("Done.")
        return self.stream(step, request) if isinstance(step, Answer) else step

    def key_of(self, request):
        return request.headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, status, message):
        return as_json({"error": {"message": message, "type": "invalid_request_error", "code": None}}, status)

    def check_image(self, data):
        need(self.sees_images, "This model does not support image input.")
        need(base64.b64decode(data).startswith(b"\x89PNG"), "Could not process image")

    def call_id(self, index):
        return f"{type(self).__name__}_{len(self.requests)}_{index}"


class Chat(Vendor):
    path, model, history = "/chat/completions", "deepseek-test", "messages"

    def check(self, request):
        body, waiting = request.body, []
        need(body.get("tools") != [], "tools may not be empty")
        functions = [tool["function"] for tool in body.get("tools", ())]
        check_tools([(f["name"], f["parameters"]) for f in functions], r"[\w-]{1,64}")
        for message in body["messages"]:
            role, content, calls = message["role"], message["content"], message.get("tool_calls")
            if role == "tool":
                need(message["tool_call_id"] in waiting, "a tool message must answer a call")
                need(isinstance(content, str) or all(p["type"] == "text" for p in content), "results are text")
                waiting.remove(message["tool_call_id"])
                continue
            need(not waiting, "tool_calls must be followed by tool messages")
            need(calls != [] and (content or calls), "a message may not be empty")
            for call in calls or ():
                need(len(call["id"]) <= 40 and re.fullmatch(r"[\w-]{1,64}", call["function"]["name"]), "bad call")
                need(isinstance(json.loads(call["function"]["arguments"]), dict), "bad arguments")
                waiting.append(call["id"])
            for part in content if isinstance(content, list) else ():
                if part["type"] == "image_url":
                    self.check_image(part["image_url"]["url"].partition(",")[2])
        need(not waiting, "tool_calls must be followed by tool messages")

    def stream(self, answer, request):
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning_content": piece} for piece in halves(answer.thought)]
        deltas += [{"content": piece} for piece in halves(answer.text)]
        for index, (name, arguments) in enumerate(answer.calls):
            first = {"id": self.call_id(index), "type": "function", "function": {"name": name, "arguments": ""}}
            rest = [{"function": {"arguments": piece}} for piece in halves(json.dumps(arguments))]
            deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in (first, *rest)]
        reason = "length" if answer.length else "tool_calls" if answer.calls else "stop"
        usage = {"prompt_tokens": 500, "completion_tokens": 30, "total_tokens": 530}
        usage |= {"prompt_tokens_details": {"cached_tokens": 400}}
        usage |= {"completion_tokens_details": {"reasoning_tokens": 10}}
        asked = request.body.get("stream_options", {}).get("include_usage")
        counted = [chunk({}) | {"choices": [], "usage": usage}] if asked else []
        return sse(*map(chunk, deltas), chunk({}, reason), *counted, "[DONE]")


def chunk(delta, reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


class Responses(Vendor):
    path, model, history = "/responses", "gpt-6.2-sol", "input"

    def check(self, request):
        body, items = request.body, request.body["input"]
        need(body["store"] is False and body["max_output_tokens"] >= 16, "bad store or max_output_tokens")
        need(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key is too long")
        need(all(tool["strict"] is False for tool in body.get("tools", ())), "the schema is not strict")
        check_tools([(tool["name"], tool["parameters"]) for tool in body.get("tools", ())], r"[\w-]{1,64}")
        ids = {kind: [i["call_id"] for i in items if i.get("type") == kind] for kind in CALL_AND_OUTPUT}
        need(ids["function_call"] == ids["function_call_output"], "No tool output found for function call")
        thoughts = {item["id"] for item in items if item.get("type") == "reasoning"}
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") == "reasoning":
                valid = item.get("encrypted_content") == sign(body["model"], body.get("instructions"))
                need(valid, f"The encrypted content for item {item['id']} could not be verified.")
                need("id" in following, "Item of type 'reasoning' was provided without its following item.")
            elif "id" in item:
                need(item["type"] != "function_call" or item["id"].startswith("fc"), "Expected an id from 'fc'")
                reasoning = item["id"].partition("-after-")[2]
                need(not reasoning or reasoning in thoughts, "provided without its required 'reasoning' item")
            content = item.get("content", item.get("output"))
            for part in content if isinstance(content, list) else ():
                if part["type"] == "input_image":
                    self.check_image(part["image_url"].partition(",")[2])

    def stream(self, answer, request):
        body, serial = request.body, len(self.requests)
        events, output = [], []
        after = f"-after-rs_{serial}" * bool(answer.thought)

        def add(start, done, *between):
            at = {"output_index": len(output)}
            events.append({"type": "response.output_item.added", "item": done | start, **at})
            events.extend({"item_id": done["id"], **at, **event} for event in between)
            events.append({"type": "response.output_item.done", "item": done, **at})
            output.append(done)

        def deltas(name, text, **more):
            return [{"type": f"response.{name}.delta", "delta": piece, **more} for piece in halves(text)]

        if answer.thought:
            item = {"type": "reasoning", "id": f"rs_{serial}"}
            item["summary"] = [{"type": "summary_text", "text": answer.thought}]
            item["encrypted_content"] = sign(body["model"], body.get("instructions"))
            pieces = deltas("reasoning_summary_text", answer.thought, summary_index=0)
            add({"summary": [], "encrypted_content": None}, item, *pieces)
        if answer.text:
            part = {"type": "output_text", "text": answer.text, "annotations": []}
            item = {"type": "message", "id": f"msg_{serial}{after}", "role": "assistant", "content": [part]}
            item |= {"status": "completed", "phase": "commentary" if answer.calls else "final_answer"}
            begun = {"type": "response.content_part.added", "content_index": 0, "part": part | {"text": ""}}
            add({"content": []}, item, begun, *deltas("output_text", answer.text, content_index=0, logprobs=[]))
        for index, (name, arguments) in enumerate(answer.calls):
            item = {"type": "function_call", "id": f"fc_{serial}_{index}{after}", "status": "completed"}
            item |= {
                "call_id": self.call_id(index),
                "name": name,
                "arguments": json.dumps(arguments, separators=(",", ":")),
            }
            add({"arguments": ""}, item, *deltas("function_call_arguments", item["arguments"]))
        response = {"id": "resp", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        usage = {"input_tokens": 500, "output_tokens": 30, "total_tokens": 530}
        usage |= {"input_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 0}}
        usage |= {"output_tokens_details": {"reasoning_tokens": 10}}
        status = "incomplete" if answer.length else "completed"
        last = {**response, "status": status, "output": output, "usage": usage}
        last["incomplete_details"] = {"reason": "max_output_tokens"} if answer.length else None
        events.insert(0, {"type": "response.created", "response": response})
        events.append({"type": f"response.{status}", "response": last})
        return sse(*({**event, "sequence_number": n} for n, event in enumerate(events)), named=True)


CALL_AND_OUTPUT = ("function_call", "function_call_output")


class Messages(Vendor):
    path, model, history = "/messages", "claude-sonnet-5-6", "messages"

    def key_of(self, request):
        return request.headers.get("x-api-key") or super().key_of(request)

    def error(self, status, message):
        return as_json({"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status)

    def check(self, request):
        body, waiting = request.body, []
        need("anthropic-version" in request.headers and body["max_tokens"], "version and max_tokens are required")
        need(json.dumps(body).count('"cache_control"') <= 4, "at most 4 blocks may have cache_control")
        need(body["messages"][0]["role"] == body["messages"][-1]["role"] == "user", "prefill is not supported")
        if (thinking := body.get("thinking", {})).get("type") == "enabled":
            need("4-5" in body["model"] and 1024 <= thinking["budget_tokens"] < body["max_tokens"], "bad budget")
        check_tools([(tool["name"], tool["input_schema"]) for tool in body.get("tools", ())], r"[\w-]{1,128}")
        for tool in body.get("tools", ()):
            need(all(re.fullmatch(r"[\w.-]{1,64}", key) for key in tool["input_schema"]["properties"]), "bad key")
        self.check_blocks(body.get("system", []), body)
        for message in body["messages"]:
            blocks = message["content"]
            need(blocks and "thinking" not in blocks[-1]["type"], "a message is empty or ends in a thought")
            results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
            first = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            need(results == first == waiting, "each tool_use needs its tool_result first in the next message")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            need(all(re.fullmatch(r"[\w-]+", id) for id in waiting), "bad tool_use id")
            self.check_blocks(blocks, body)

    def check_blocks(self, blocks, body):
        for block in blocks:
            if block["type"] == "text":
                need(block["text"].strip(), "text content blocks must contain non-whitespace text")
            elif block["type"] == "image":
                self.check_image(block["source"]["data"])
            elif block["type"] == "thinking":
                valid = block["signature"] == sign(body["model"], body.get("system"), block["thinking"])
                need(valid, "Invalid `signature` in `thinking` block: bound to a different conversation")
            elif block["type"] == "tool_result" and isinstance(block["content"], list):
                need(not block.get("is_error"), "an error result must be text")
                self.check_blocks(block["content"], body)

    def stream(self, answer, request):
        body, blocks = request.body, []

        def deltas(type, key, text):
            return [{"type": f"{type}_delta", key: piece} for piece in halves(text)]

        if answer.thought:
            signature = sign(body["model"], body.get("system"), answer.thought)
            pieces = deltas("thinking", "thinking", answer.thought)
            pieces.append({"type": "signature_delta", "signature": signature})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, pieces))
        if answer.text:
            blocks.append(({"type": "text", "text": ""}, deltas("text", "text", answer.text)))
        for index, (name, arguments) in enumerate(answer.calls):
            start = {"type": "tool_use", "id": self.call_id(index), "name": name, "input": {}}
            blocks.append((start, deltas("input_json", "partial_json", json.dumps(arguments) if arguments else "")))
        usage = {"input_tokens": 100, "cache_read_input_tokens": 400, "output_tokens": 1}
        message = {"id": "msg", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        events = [{"type": "message_start", "message": {**message, "usage": usage}}, {"type": "ping"}]
        for index, (start, pieces) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces]
            events.append({"type": "content_block_stop", "index": index})
        reason = "max_tokens" if answer.length else "tool_use" if answer.calls else "end_turn"
        usage = {"input_tokens": None, "output_tokens": 30, "output_tokens_details": {"thinking_tokens": 10}}
        events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage})
        return sse(*events, {"type": "message_stop"}, named=True)


class GenerateContent(Vendor):
    path, model, history = ":streamGenerateContent?alt=sse", "gemini-4-neon", "contents"

    def key_of(self, request):
        return request.headers.get("x-goog-api-key")

    def error(self, status, message):
        return as_json({"error": {"code": status, "message": message, "status": "INVALID_ARGUMENT"}}, status)

    def signature(self, request):
        return sign(request.path, request.body.get("systemInstruction"))

    def check(self, request):
        body, waiting = request.body, []
        functions = [function for tool in body.get("tools", ()) for function in tool["functionDeclarations"]]
        check_tools([(f["name"], f["parametersJsonSchema"]) for f in functions], r"[a-zA-Z_][\w.:-]{0,127}")
        accepted = (None, self.signature(request), "skip_thought_signature_validator")
        for content in body["contents"]:
            parts = content["parts"]
            need(parts and content["role"] in ("user", "model"), "contents.parts must not be empty")
            responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
            need([r["name"] for r in responses] == waiting, "the numbers of calls and responses differ")
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            need(not calls or "thoughtSignature" in calls[0], "Function call is missing a thought_signature")
            for part in (*parts, *(part for response in responses for part in response.get("parts", ()))):
                need(part.get("thoughtSignature") in accepted, "Corrupted thought signature.")
                need(part != {"text": ""}, "a part must have data")
                if "inlineData" in part:
                    self.check_image(part["inlineData"]["data"])
        need(not waiting, "the numbers of calls and responses differ")

    def stream(self, answer, request):
        parts = [{"text": piece, "thought": True} for piece in halves(answer.thought)]
        parts += [{"text": piece} for piece in halves(answer.text)]
        calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in answer.calls]
        rest = calls or [{"text": ""}]
        rest[0]["thoughtSignature"] = self.signature(request)
        events = [candidate(part) for part in parts + rest]
        usage = {"promptTokenCount": 500, "cachedContentTokenCount": 400}
        usage |= {"candidatesTokenCount": 20, "thoughtsTokenCount": 10}
        last = candidate({"text": ""}, finishReason="MAX_TOKENS" if answer.length else "STOP")
        return sse(*events, last | {"usageMetadata": usage})


def candidate(part, **more):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}]}
