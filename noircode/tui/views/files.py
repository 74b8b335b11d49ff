"""Reading, searching and changing files."""

from typing import TYPE_CHECKING

from noircode.client.calls import changed_files
from noircode.tui.render.code import diff_lines
from noircode.tui.render.lines import Line, prose
from noircode.tui.views import result_lines, view

if TYPE_CHECKING:
    from noircode.protocol.messages import ToolBlock

PREVIEW_LINES = 14


@view("read", "grep", "glob", "find_tools")
def result(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    return result_lines(call, width) if opened else []


@view("edit", "write", "patch")
def changes(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    lines: list[Line] = []
    for file in (files := changed_files(call)):
        if len(files) > 1:
            lines += prose(file["file"], width, "muted")
        lines += diff_lines(file["patch"], width, file["file"], None if opened else PREVIEW_LINES)
    return lines
