"""A command: its latest output while it runs or if it failed, and all of it when opened."""

from typing import TYPE_CHECKING

from noircode.tui.render.code import code_lines
from noircode.tui.render.lines import Line
from noircode.tui.views import result_lines, view

if TYPE_CHECKING:
    from noircode.protocol.messages import ToolBlock

PREVIEW_LINES = 5


@view("shell")
def command(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    state = call["state"]
    if opened:
        return [*code_lines(str(state["input"].get("command", "")), "bash", width), *result_lines(call, width)]
    if state["status"] == "running" or state.get("metadata", {}).get("exit"):
        return result_lines(call, width, PREVIEW_LINES)
    return []
