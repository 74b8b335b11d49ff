"""How full the model's window is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from noircode.protocol.messages import Message
from noircode.protocol.summary import token_counts
from noircode.protocol.transcript import calls_of
from noircode.providers.wire import encode
from noircode.runtime.history import project
from noircode.runtime.model import ModelInfo, ToolSpec, UserTurn, result_of

BYTES_PER_TOKEN = 3  # fewer than prose takes, because code and logs are denser
IMAGE_TOKENS = 1_600
FRAME_TOKENS = 10  # the roles and ids around a message or a call


def text_tokens(text: str) -> int:
    return (len(text) if text.isascii() else len(text.encode(errors="replace"))) // BYTES_PER_TOKEN


def _json_tokens(value: object) -> int:
    return len(encode(value)) // BYTES_PER_TOKEN


def tool_tokens(tools: Iterable[ToolSpec]) -> int:
    return _json_tokens(list(tools))


def message_tokens(message: Message) -> int:
    system, history = project([message])
    total = text_tokens(system)
    for entry in history:
        if isinstance(entry, UserTurn):
            content = entry.content
        else:
            content = [item for call in calls_of(entry) for item in result_of(call)]
            for block in entry["content"]:
                said = _json_tokens(block["state"]["input"]) if block["type"] == "tool" else text_tokens(block["text"])
                total += FRAME_TOKENS + said
        total += sum(FRAME_TOKENS + (text_tokens(c["text"]) if c["type"] == "text" else IMAGE_TOKENS) for c in content)
    return total


@dataclass(frozen=True)
class Window:
    model: ModelInfo
    tools: Sequence[ToolSpec]

    @property
    def usable(self) -> int:
        """What a request may hold and still leave room for the reply."""
        return self.model.context - min(self.model.output, self.model.context // 4)

    @property
    def trigger(self) -> int:
        return self.usable * 9 // 10

    def fixed(self, context: Sequence[Message]) -> int:
        """What no compaction frees."""
        instructions = (m for m in context if m["type"] == "system")
        return tool_tokens(self.tools) + sum(map(message_tokens, instructions))

    def used(self, context: Sequence[Message]) -> int:
        """The provider's count for the last step, and an estimate of what came after it."""
        since, model_id = 0, self.model.ref["id"]
        for message in reversed(context):
            since += message_tokens(message)
            if message["type"] == "assistant" and "tokens" in message and message["model"]["id"] == model_id:
                fresh, _, _, read, written = token_counts(message["tokens"])
                if measured := fresh + read + written:
                    return measured + since
        return since + tool_tokens(self.tools)

    def bytes_for_results(self, context: Sequence[Message], calls: int) -> int:
        """What each result of a step may take, so that together they fill half the room at most."""
        return max((self.trigger - self.fixed(context)) * BYTES_PER_TOKEN // 2, 1_500) // calls or 1

    def room_for_reply(self, used: int) -> int:
        """Some servers refuse a request whose prompt and output limit together pass the window."""
        return min(self.model.output, max(self.model.context - used * 21 // 20, self.model.context // 8, 16))
