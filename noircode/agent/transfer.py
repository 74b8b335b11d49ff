"""A session as a document: Markdown to read, or JSON to import elsewhere."""

import base64
import json
import re
from collections.abc import Iterator, Sequence

from noircode.agent.errors import Invalid
from noircode.protocol.messages import AssistantMessage, Message, ToolBlock
from noircode.protocol.sessions import Session
from noircode.protocol.text import fenced
from noircode.protocol.transcript import calls_of
from noircode.runtime.model import result_of


def finished(messages: Sequence[Message]) -> list[Message]:
    """Without what a turn is still writing, which could not be carried on in a copy."""
    return [
        message
        for message in messages
        if message.get("status") != "running" and (message["type"] != "assistant" or "completed" in message["time"])
    ]


def check_importable(messages: Sequence[Message]) -> None:
    """Refuse what would fail every later request."""
    if len({message["id"] for message in messages}) < len(messages):
        raise Invalid("Two messages have the same id.")
    for message in messages:
        if not re.fullmatch(r"msg_[\w-]{1,100}", message["id"], re.ASCII):
            raise Invalid(f"{message['id'][:100]!r} is not a message id.")
        if message["type"] == "assistant" and not all(map(_is_settled, calls_of(message))):
            raise Invalid(f"Message {message['id']} has a tool call with no result.")
        for file in message.get("files", []) if message["type"] == "user" else ():
            try:
                base64.b64decode(file["data"], validate=True)
            except ValueError:
                raise Invalid(f"Message {message['id']} has an attachment that is not base64.") from None


def _is_settled(call: ToolBlock) -> bool:
    state = call["state"]
    return isinstance(state["input"], dict) and "metadata" in state and ("error" in state or "content" in state)


def as_markdown(session: Session, messages: Sequence[Message]) -> str:
    parts = [f"# {session.get('title', 'Untitled')}", *(part for message in messages for part in _parts(message))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _parts(message: Message) -> Iterator[str]:
    match message["type"]:
        case "user":
            yield from ("## You", message["text"], *(f"*Attached: {f['name']}*" for f in message.get("files", [])))
            yield "## NoirCode"
        case "assistant":
            yield from _step(message)
        case "shell":
            yield fenced(f"$ {message['command']}\n{message.get('output', {}).get('output', '')}", "console")
        case "compaction" if message["status"] == "completed":
            yield from ("## Summary so far", message["summary"])
        case "idle" if message["outcome"] != "succeeded":
            yield f"*{message['error']['message'] if 'error' in message else 'Interrupted.'}*"


def _step(step: AssistantMessage) -> Iterator[str]:
    for block in step["content"]:
        if block["type"] == "text":
            yield block["text"]
        elif block["type"] == "tool":
            yield fenced(f"{block['name']} {json.dumps(block['state']['input'], ensure_ascii=False)}")
            yield fenced("\n".join(item["text"] for item in result_of(block) if item["type"] == "text"))
