"""A conversation with an adapter, kept as the loop keeps it."""

import base64
import json

from noircode.protocol.ids import new_id
from noircode.providers.anthropic import Anthropic
from noircode.providers.chat import OpenAIChat
from noircode.providers.gemini import Gemini
from noircode.providers.responses import OpenAIResponses
from noircode.runtime.model import Arguments, Call, Finish, ModelRequest, Native, Text, ToolSpec, UserTurn
from tests.providers.vendors import Answer, Chat, GenerateContent, Messages, Responses

ADAPTERS = {Chat: OpenAIChat, Responses: OpenAIResponses, Messages: Anthropic, GenerateContent: Gemini}
READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
TWO_READS = [("read", {"path": "p.txt"}), ("read", {"path": "q.txt"})]
BUSY = Answer("Reading 雪.", "Two files.", TWO_READS)


def text(words):
    return {"type": "text", "text": words}


def image(data=b"\x89PNG pixels", mime="image/png"):
    return {"type": "file", "uri": f"data:{mime};base64,{base64.b64encode(data).decode()}", "mime": mime}


class Talk:
    def __init__(self, *content):
        self.system, self.tools, self.history = "Be brief.", [READ], []
        self.say(*content or [text("Go.")])

    def say(self, *content):
        self.history.append(UserTurn(list(content)))

    async def step(self, model, result=None):
        """Gives the reply, with `result` as the outcome of each call."""
        step, blocks = {"id": new_id("msg"), "type": "assistant", "model": model.info.ref}, {}
        self.parts = []
        async for part in model.stream(ModelRequest(self.system, self.history, self.tools, "ses_1")):
            self.parts.append(part)
            if isinstance(part, Finish):
                step |= {"finish": part.reason, "tokens": part.tokens, "cost": part.cost}
            elif isinstance(part, Call):
                blocks[part.block] = {"type": "tool", "id": part.id, "name": part.name, "text": ""}
            elif isinstance(part, Native):
                blocks[part.block]["native"] = json.loads(json.dumps(part.data))
            else:
                assert isinstance(part, Arguments) == (blocks.get(part.block, {}).get("type") == "tool")
                kind = "text" if isinstance(part, Text) else "reasoning"
                blocks.setdefault(part.block, {"type": kind, "text": ""})["text"] += part.text
        for block in blocks.values():
            if block["type"] == "tool":
                block["state"] = {"input": json.loads(block.pop("text") or "{}")}
                block["state"] |= result or {"content": [text("ok")]}
        self.history.append(step | {"content": list(blocks.values())})
        return self.history[-1]


def said(step, kind="text"):
    return "".join(block["text"] for block in step["content"] if block["type"] == kind)


def calls(step):
    return [(block["name"], block["state"]["input"]) for block in step["content"] if block["type"] == "tool"]
