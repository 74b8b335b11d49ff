"""Describe tool calls as editors draw them."""

import os
from pathlib import Path

from acp import schema

from noircode.acp.diffs import Comparison, comparisons
from noircode.acp.editor import plain, text_block
from noircode.client.calls import call_output, changed_files, summarise_call
from noircode.protocol.messages import Json, ShellMessage, ToolBlock
from noircode.protocol.sessions import PermissionRequest
from noircode.protocol.text import clip, fenced, printable, spelled_out

OUTPUT_BYTES = 20_000
_KINDS = {
    **dict.fromkeys(("read", "skill"), "read"),
    **dict.fromkeys(("edit", "write", "patch"), "edit"),
    **dict.fromkeys(("grep", "glob"), "search"),
    **dict.fromkeys(("shell", "job"), "execute"),
    **dict.fromkeys(("todo", "subagent"), "think"),
    "web": "fetch",
}
_STATUSES = {"streaming": "pending", "running": "in_progress", "completed": "completed", "error": "failed"}
Shown = schema.ContentToolCallContent | schema.FileEditToolCallContent


def call_id(message_id: str, id: str) -> str:
    """Some models number their calls afresh in each reply."""
    return f"{message_id}:{id}"


def describe_call(call: ToolBlock, directory: Path) -> Json:
    """The fields of an ACP tool call."""
    state, summary = call["state"], summarise_call(call)
    arguments = state["input"] if isinstance(state["input"], dict) else None
    content: list[Shown] = []
    locations = []
    for file in changed_files(call):
        path = _absolute(directory, file["file"])
        found = comparisons(file["patch"])
        content += [_diff(path, hunk) for hunk in found] or _output(file["patch"])
        if file.get("status") != "deleted":
            locations.append(schema.ToolCallLocation(path=path, line=found[0].line if found else None))
    if not content:
        content = _output(call_output(call))
        if arguments and call["name"] in _KINDS and isinstance(arguments.get("path"), str):
            locations = [schema.ToolCallLocation(path=_absolute(directory, arguments["path"]))]
    return {
        "title": printable(f"{summary.verb} {summary.subject}".strip() + (summary.note and f" ({summary.note})")),
        "kind": _KINDS.get(call["name"], "other"),
        "status": "failed" if summary.failed else _STATUSES[state["status"]],
        "content": content,
        "locations": locations,
        "raw_input": arguments,
    }


def describe_shell(message: ShellMessage) -> Json:
    """A command that the user ran from another client."""
    ended = "completed" if message.get("exit") == 0 else "failed"
    return {
        "title": f"Run {printable(message['command'])}",
        "kind": "execute",
        "status": "in_progress" if message["status"] == "running" else ended,
        "content": _output(message.get("output", {}).get("output", "")),
    }


def describe_request(request: PermissionRequest, directory: Path) -> list[Shown]:
    """Why it asks, and the whole of what would happen."""
    details = request.get("metadata", {})

    def locate(name: str) -> str:
        """A patch drops the slash that begins an absolute path."""
        return f"/{name}" if f"/{name}" in request["resources"] else _absolute(directory, name)

    shown: list[Shown] = [_markdown(plain(request["message"]))] if request.get("message") else []
    if found := comparisons(details.get("diff", "")):
        return shown + [_diff(locate(hunk.file), hunk) for hunk in found]
    subject = details.get("command") or details.get("diff") or "\n".join(request["resources"])
    return [*shown, _markdown(fenced(spelled_out(subject)))]


def _absolute(directory: Path, name: str) -> str:
    return os.path.normpath(directory / os.path.expanduser(printable(name)))


def _markdown(text: str) -> Shown:
    return schema.ContentToolCallContent(content=text_block(text))


def _output(text: str) -> list[Shown]:
    return [_markdown(fenced(printable(clip(text, OUTPUT_BYTES))))] if text.strip() else []


def _diff(path: str, hunk: Comparison) -> Shown:
    return schema.FileEditToolCallContent(path=path, old_text=hunk.old, new_text=hunk.new)
