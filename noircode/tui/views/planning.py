"""Todos, questions, skills and subagents."""

from pathlib import Path
from typing import TYPE_CHECKING

from noircode.client.calls import call_output
from noircode.client.place import short_path
from noircode.tui.render.code import more
from noircode.tui.render.lines import BLANK, Line, prose, wrap
from noircode.tui.render.markdown import markdown_lines
from noircode.tui.render.todos import todo_lines
from noircode.tui.views import railed, result_lines, view

if TYPE_CHECKING:
    from noircode.protocol.messages import ToolBlock

PREVIEW_LINES = 3


@view("todo")
def todos(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    """Folded, since the current list is above the draft."""
    return todo_lines(call["state"].get("metadata", {}).get("todos", []), width) if opened else []


@view("question")
def answers(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    if not (given := call["state"].get("metadata", {}).get("answers")):
        return result_lines(call, width)
    lines: list[Line] = []
    for asked, answer in zip(call["state"]["input"]["questions"], given, strict=True):
        lines += prose(asked["question"], width - 2, "muted") if opened or len(given) > 1 else []
        lines += wrap([(answer, "bright")], width - 2, [("→ ", "accent")])
    return railed(lines)


@view("skill")
def skill(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    path = call["state"].get("metadata", {}).get("path")
    return railed(prose(short_path(Path(path)), width - 2, "muted")) if opened and path else []


@view("subagent")
def subagent(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    answer = markdown_lines(call_output(call), width - 2)
    if opened:
        task = prose(str(call["state"]["input"].get("prompt", "")), width - 2, "faint italic")
        return railed([*task, *([BLANK, *answer] if answer else [])])
    if call["state"]["status"] == "running":
        return prose("/subagents steps in", width, "faint")
    if len(answer) > PREVIEW_LINES + 1:
        return railed([*answer[:PREVIEW_LINES], more(len(answer) - PREVIEW_LINES, width - 2)])
    return railed(answer)
