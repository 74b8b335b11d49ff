"""Find text in a transcript."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from noircode.client.calls import call_output, changed_files, summarise_call

if TYPE_CHECKING:
    from noircode.protocol.messages import Block, Message

_LEAD = 24  # characters shown before a match


def message_text(message: Message) -> str:
    """All that an interface can show of a message."""
    match message["type"]:
        case "user":
            return message["text"]
        case "assistant":
            return "\n".join(map(_block_text, message["content"]))
        case "shell":
            return f"{message['command']}\n{message.get('output', {}).get('output', '')}"
        case "compaction":
            return message["summary"]
        case "synthetic":
            return message.get("description", "")
        case "idle" if "error" in message:
            return message["error"]["message"]
    return ""


def _block_text(block: Block) -> str:
    if block["type"] != "tool":
        return block["text"]
    patches = [file["patch"] for file in changed_files(block)]
    return "\n".join([summarise_call(block).subject, *(patches or [call_output(block)])])


def matches(messages: Sequence[Message], query: str) -> Iterator[tuple[Message, str]]:
    """Each message that holds the text in any case, newest first, with the line where it first does."""
    for message in reversed(messages):
        text = message_text(message)
        if (found := text.lower().find(query.lower())) >= 0:
            line_start = text.rfind("\n", 0, found) + 1
            start = max(line_start, found - _LEAD)
            yield message, "…" * (start > line_start) + text[start : found + 300].partition("\n")[0].strip()
