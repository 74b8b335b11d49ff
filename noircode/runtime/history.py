"""What the model sees of a transcript. Between compactions it only grows."""

import base64
import json
from collections.abc import Iterator, Sequence

from noircode.protocol.messages import AssistantMessage, CompactionMessage, Content, Message, UserMessage
from noircode.protocol.transcript import Transcript
from noircode.runtime.model import UserTurn
from noircode.runtime.turn import Turn
from noircode.store.contract import RuntimeStore

PAGE = 500


def _last_compaction(messages: Sequence[Message]) -> tuple[int, CompactionMessage] | None:
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message["type"] == "compaction" and message["status"] == "completed":
            return index, message
    return None


def _window_start(messages: Sequence[Message]) -> int | None:
    """Where the model's context begins, if a compaction among these messages says."""
    if found := _last_compaction(messages):
        first = found[1].get("keepFrom", found[1]["id"])
        return next((i for i in range(found[0], -1, -1) if messages[i]["id"] == first), None)
    return None


async def load_history(turn: Turn, limit: int | None = None) -> None:
    """Load the messages in the model's context: all since the last compaction, or about `limit`."""
    await turn.commit()
    await load_context(turn.store, turn.transcript, limit)


async def load_context(store: RuntimeStore, transcript: Transcript, limit: int | None = None) -> None:
    messages = transcript.messages
    while _window_start(messages) is None and (limit is None or len(messages) < limit):
        page = await store.load_messages(transcript.session["id"], PAGE, messages[0]["id"] if messages else None)
        transcript.prepend(page)
        if len(page) < PAGE:
            return


def forget_compacted(turn: Turn) -> None:
    """Free the messages that a summary now stands for. The store keeps them."""
    start = _window_start(turn.messages) or 0
    for message in turn.messages[:start]:
        del turn.transcript.by_id[message["id"]]
    del turn.messages[:start]


def in_context(messages: Sequence[Message]) -> list[Message]:
    """The last summary, if any, and then what it did not replace."""
    found = _last_compaction(messages)
    if found is None:
        return [message for message in messages if message["type"] != "compaction"]
    index, summary = found
    # Instructions are stated afresh after a compaction.
    kept = [_detached(m) for m in messages[_window_start(messages) or 0 : index] if m["type"] != "system"]
    return [summary, *(m for m in (*kept, *messages[index:]) if m["type"] != "compaction")]


def _detached(message: Message) -> Message:
    """Reasoning and token counts are bound to the history before them, so a kept step counts as no model's."""
    return {**message, "model": {"providerID": "", "id": ""}} if message["type"] == "assistant" else message


def project(context: Sequence[Message]) -> tuple[str, list[UserTurn | AssistantMessage]]:
    """The system prompt and the history for a request."""
    system = ""
    history: list[UserTurn | AssistantMessage] = []
    for message in context:
        if message["type"] == "assistant":
            if "error" not in message and "completed" in message["time"] and message["content"]:
                history.append(message)
        elif message["type"] == "system" and message["base"]:
            system = message["text"]
        elif message["type"] == "user":
            history.append(UserTurn(list(_prompt(message))))
        elif note := _note(message):
            history.append(UserTurn([{"type": "text", "text": note}]))
    return system, history


def _prompt(message: UserMessage) -> Iterator[Content]:
    if message["text"].strip():
        yield {"type": "text", "text": message["text"]}
    for file in message.get("files", []):
        if file["mime"] == "text/plain":
            text = base64.b64decode(file["data"]).decode(errors="replace")
            yield {
                "type": "text",
                "text": f"<file name={json.dumps(file['name'], ensure_ascii=False)}>\n{text}\n</file>",
            }
        else:
            uri = f"data:{file['mime']};base64,{file['data']}"
            yield {"type": "file", "uri": uri, "mime": file["mime"], "name": file["name"]}


def _note(message: Message) -> str | None:
    match message["type"]:
        case "system" | "synthetic":
            return f"<system-note>\n{message['text']}\n</system-note>"
        case "shell":
            ending = f"exit {message['exit']}" if "exit" in message else message["status"]
            output = message.get("output", {}).get("output", "")
            return f"I ran a command myself ({ending}):\n$ {message['command']}\n{output}"
        case "compaction":
            summary = f"<earlier-conversation-summary>\n{message['summary']}\n</earlier-conversation-summary>"
            request = message.get("request")
            return f"{summary}\n\nThe request in hand at that point, word for word:\n{request}" if request else summary
        case "idle" if message["outcome"] == "interrupted":
            return "<system-note>\nThat turn was interrupted before it finished.\n</system-note>"
    return None
