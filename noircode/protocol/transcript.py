"""Fold events into messages. The runtime stores what this builds, and every interface shows it."""

from typing import TYPE_CHECKING, Any

from noircode.protocol.events import TURN_ENDINGS, Event, delta_field
from noircode.protocol.summary import update_session

if TYPE_CHECKING:
    from collections.abc import Iterable

    from noircode.protocol.messages import AssistantMessage, Json, Message, ToolBlock
    from noircode.protocol.sessions import Form, InboxItem, PermissionRequest, Session, SessionState


def text_of(message: AssistantMessage) -> str:
    return "".join(block["text"] for block in message["content"] if block["type"] == "text")


def calls_of(message: AssistantMessage) -> list[ToolBlock]:
    return [block for block in message["content"] if block["type"] == "tool"]


class Transcript:
    def __init__(self, session: Session, messages: Iterable[Message] = ()) -> None:
        self.session = session
        self.messages = list(messages)
        self.by_id = {message["id"]: message for message in self.messages}
        self.inbox: dict[str, InboxItem] = {}
        self.permissions: dict[str, PermissionRequest] = {}
        self.forms: dict[str, Form] = {}

    @classmethod
    def from_state(cls, state: SessionState) -> Transcript:
        transcript = cls(state["session"], state["messages"])
        transcript.inbox = {item["id"]: item for item in state["inbox"]}
        transcript.permissions = {request["id"]: request for request in state["permissions"]}
        transcript.forms = {form["id"]: form for form in state["forms"]}
        return transcript

    def prepend(self, earlier: list[Message]) -> None:
        self.messages[:0] = earlier
        self.by_id.update((message["id"], message) for message in earlier)

    def append(self, message: Message) -> None:
        self.messages.append(message)
        self.by_id[message["id"]] = message

    def apply(self, event: Event) -> Message | None:
        """Take in an event; return the message that it added or changed.

        Of a child session's events, only its requests to the user count.
        """
        self._track_requests(event)
        data = event["data"]
        if data.get("sessionID") != self.session["id"]:
            return None
        update_session(self.session, event)
        if (fields := self._new_message(event)) is not None:
            created: Any = {"id": "msg" + event["id"][3:], "time": {"created": event["created"]}, **fields}
            self.append(created)
            return self.messages[-1]
        if event["type"] == "session.revert.committed" and data["to"]:
            self._drop_from(data["to"])
        message: Any = self._subject(event)
        if message is None:
            return None
        _UPDATES[message["type"]](message, event)
        return self.by_id[message["id"]]

    def _track_requests(self, event: Event) -> None:
        data: Any = event["data"]
        match event["type"]:
            case "permission.asked":
                self.permissions[data["id"]] = data
            case "permission.replied":
                self.permissions.pop(data["requestID"], None)
            case "form.created":
                self.forms[data["form"]["id"]] = data["form"]
            case "form.replied" | "form.cancelled":
                self.forms.pop(data["id"], None)

    def _new_message(self, event: Event) -> Json | None:
        data = event["data"]
        match event["type"]:
            case "session.inbox.enqueued":
                self.inbox[data["inboxID"]] = data["item"]
            case "session.inbox.cancelled":
                self.inbox.pop(data["inboxID"], None)
            case "session.inbox.delivered":
                item = self.inbox.pop(data["inboxID"], None)
                if item and item["type"] == "user":
                    return {"type": "user", "id": item["id"], **item["payload"]}
            case "session.step.started":
                step = {"id": data["assistantMessageID"], "content": []}
                return {"type": "assistant", **step, **_pick(data, "agent", "model")}
            case "session.instructions.updated":
                return {"type": "system", "sections": data["delta"], **_pick(data, "text", "base")}
            case "session.synthetic":
                return {"type": "synthetic", **_pick(data, "text", "description")}
            case "session.compaction.started":
                return {"type": "compaction", "status": "running", "reason": data["reason"], "summary": ""}
            case "session.shell.started" if id := data["shell"]["metadata"].get("messageID"):
                shell = data["shell"]
                return {
                    "type": "shell",
                    "id": id,
                    "shellID": shell["id"],
                    **_pick(shell, "command", "status"),
                }
            case ending if ending in TURN_ENDINGS:
                return {
                    "type": "idle",
                    "outcome": ending.rpartition(".")[2],
                    **_pick(data, "error", "reason"),
                }
        return None

    def _subject(self, event: Event) -> Message | None:
        data = event["data"]
        if event["type"].startswith("session.compaction."):
            return next((m for m in reversed(self.messages) if m["type"] == "compaction"), None)
        if event["type"] == "session.shell.ended":
            return self.by_id.get(data["shell"]["metadata"].get("messageID"))
        return self.by_id.get(data.get("assistantMessageID", ""))

    def _drop_from(self, message_id: str) -> None:
        """An unknown message is older than all that are loaded."""
        while self.messages:
            dropped = self.messages.pop()["id"]
            del self.by_id[dropped]
            if dropped == message_id:
                break


def _pick(data: Json, *keys: str) -> Json:
    return {key: data[key] for key in keys if key in data}


def _extended(text: str, event: Event) -> str:
    delta: str = event["data"][delta_field(event["type"])]
    return delta if event["data"].get("reset") else text + delta


def _update_step(message: Json, event: Event) -> None:
    data, content = event["data"], message["content"]
    message.pop("retry", None)
    match event["type"].split(".")[1:]:
        case ["text" | "reasoning" as kind, "started"]:
            content.append({"type": kind, "text": ""})
        case ["text" | "reasoning", "delta"]:
            content[data["ordinal"]]["text"] = _extended(content[data["ordinal"]]["text"], event)
        case ["text" | "reasoning", "ended"]:
            content[data["ordinal"]].update(_pick(data, "text", "native"))
        case ["tool", "input", "started"]:
            state, time = {"status": "streaming", "input": ""}, {"created": event["created"]}
            content.append({"type": "tool", "state": state, "time": time, **_pick(data, "id", "name")})
        case ["tool", *_]:
            _update_call(next(block for block in content if block.get("id") == data["id"]), event)
        case ["retry", "scheduled"]:
            message.update(content=[], retry=_pick(data, "attempt", "at", "error"))
        case ["step", "streamed"]:
            message.update(_pick(data, "finish", "tokens", "cost"))
        case ["step", "ended"]:
            message["time"]["completed"] = event["created"]
        case ["step", "failed"]:
            message["time"]["completed"], message["error"] = event["created"], data["error"]
            message["content"] = [] if data["discarded"] else [b for b in content if b["type"] != "tool"]


def _update_call(block: Json, event: Event) -> None:
    data, state = event["data"], block["state"]
    match event["type"]:
        case "session.tool.input.delta":
            state["input"] = _extended(state["input"], event)
        case "session.tool.called":
            block.update(_pick(data, "native"), state={"status": "running", "input": data["input"]})
        case "session.tool.progress":
            state["metadata"] = data["metadata"]
        case "session.tool.success" | "session.tool.failed":
            status = "error" if "error" in data else "completed"
            state.update(_pick(data, "content", "metadata", "error"), status=status)
            block["time"]["completed"] = event["created"]


def _update_shell(message: Json, event: Event) -> None:
    data = event["data"]
    if event["type"] == "session.tool.progress":
        message["output"] = data["metadata"]
    else:
        message.update(_pick(data["shell"], "status", "exit"), output=data["output"])
        message["time"]["completed"] = event["created"]


def _update_compaction(message: Json, event: Event) -> None:
    data = event["data"]
    match event["type"]:
        case "session.compaction.delta":
            message["summary"] = _extended(message["summary"], event)
        case "session.compaction.ended":
            message.update(_pick(data, "keepFrom", "request"), status="completed", summary=data["text"])
        case "session.compaction.failed":
            message.update(status="failed", summary="", error=data["error"])


_UPDATES = {"assistant": _update_step, "shell": _update_shell, "compaction": _update_compaction}
