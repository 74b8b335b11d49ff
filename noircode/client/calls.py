"""Say in one line what a tool call is about, and how it went."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from noircode.client.figures import counted, duration
from noircode.protocol.text import printable

if TYPE_CHECKING:
    from noircode.protocol.messages import Json, ToolBlock
    from noircode.protocol.sessions import PermissionRequest

_TELLING_ARGUMENTS = ("command", "description", "pattern", "path", "url", "query", "id", "name")
_VERBS = {
    "shell": "Run",
    "grep": "Search",
    "glob": "Find",
    "todo": "Plan",
    "subagent": "Agent",
    "question": "Ask",
    "find_tools": "Tools",
}
_COUNTED = {"glob": ("file", ""), "web": ("result", ""), "find_tools": ("tool", "")}
_REQUEST_TITLES = {
    "shell": "Run this command?",
    "shell.network": "Run this command with network access?",
    "shell.full": "Run this command outside the sandbox?",
    "edit": "Make this change?",
    "read": "Read this file?",
    "web": "Send this to the web?",
}
_SLOW_MS = 2000


class CallSummary(NamedTuple):
    verb: str
    subject: str
    note: str  # such as "12 matches" or "exit 1"
    additions: int
    deletions: int
    failed: bool


def call_subject(arguments: object) -> str:
    if not isinstance(arguments, Mapping):
        return ""
    keys = (*_TELLING_ARGUMENTS, *(key for key in arguments if key != "patch"))
    subject = next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), "")
    return " ".join(printable(subject[:2000]).split())


def changed_files(call: ToolBlock) -> list[Json]:
    files = call["state"].get("metadata", {}).get("files")
    return [file for file in files if isinstance(file, dict) and "patch" in file] if isinstance(files, list) else []


def call_output(call: ToolBlock) -> str:
    """What the model was told, or what a running call has printed so far."""
    state = call["state"]
    if "error" in state:
        return state["error"]["message"]
    if "content" in state:
        return "\n".join(part["text"] if part["type"] == "text" else f"[{part['mime']}]" for part in state["content"])
    return str(state.get("metadata", {}).get("output", ""))


def called(call: ToolBlock) -> tuple[str, object]:
    """The tool and its arguments; for `call_tool`, those of the tool that it reached."""
    match call["name"], call["state"]["input"]:
        case "call_tool", {"name": str(name), **rest}:
            return " ".join(printable(name).split()), rest.get("arguments", {})
    return call["name"], call["state"]["input"]


def _subject(name: str, arguments: object) -> str:
    match name, arguments:
        case "todo", {"items": list(items)}:
            doing = (item for item in items if isinstance(item, dict) and item.get("status") == "in_progress")
            arguments = {"name": next(doing, {}).get("content")}
        case "question", {"questions": [{"question": str(question)}, *others]}:
            arguments = {"name": counted(len(others) + 1, "question") if others else question}
        case "subagent", {"agent": str(agent), "description": str(description)}:
            arguments = {"name": f"{agent}: {description}"}
    return call_subject(arguments)


def summarise_call(call: ToolBlock) -> CallSummary:
    (name, arguments), state, files = called(call), call["state"], changed_files(call)
    took = call["time"].get("completed", 0) - call["time"]["created"]
    slow = duration(took / 1000) if name == "shell" and took >= _SLOW_MS and "error" not in state else ""
    return CallSummary(
        verb=_VERBS.get(name, name.capitalize() if name.isalpha() else name),
        subject=", ".join(file["file"] for file in files) or _subject(name, arguments),
        note=" · ".join(filter(None, [_outcome(call), slow])),
        additions=sum(file["additions"] for file in files),
        deletions=sum(file["deletions"] for file in files),
        failed="error" in state or bool(state.get("metadata", {}).get("exit")),
    )


def _outcome(call: ToolBlock) -> str:
    state = call["state"]
    if "error" in state:
        return {"permission.rejected": "rejected", "permission.denied": "denied"}.get(state["error"]["type"], "")
    match state.get("metadata"):
        case {"status": "timeout"}:
            return "timed out"
        case {"job": int(number)}:
            return f"job %{number}"
        case {"exit": int(code)} if code:
            return f"exit {code}"
        case {"todos": list(todos)}:
            return f"{sum(todo['status'] == 'completed' for todo in todos)} of {len(todos)} done"
        case {"characters": int(characters)}:
            return counted(characters, "character")
        case {"lines": 0} if any(part["type"] == "file" for part in state.get("content", [])):
            return "image"
        case {"entries": int(entries)}:
            return counted(entries, "entry", "entries")
        case {"lines": int(lines)}:
            return counted(lines, "line")
        case {"count": int(count)}:
            return counted(count, *_COUNTED.get(call["name"], ("match", "matches")))
    return ""


def request_title(request: PermissionRequest) -> str:
    action = request["action"]
    return _REQUEST_TITLES.get(action, f"Allow {action}?")
