"""What shows under a tool call's line. Every module here is loaded; see docs/tui.md."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from noircode.client.calls import call_output
from noircode.tui.discovery import discover
from noircode.tui.render.code import code_lines, more, output_lines
from noircode.tui.render.lines import Line, indent, prose

if TYPE_CHECKING:
    from noircode.protocol.messages import ToolBlock

View = Callable[["ToolBlock", int, bool], list[Line]]  # the call, the width, and whether it has been opened
ERROR_LINES = 3
_views: dict[str, View] = {}


def view(*tools: str) -> Callable[[View], View]:
    """A view is asked only once the call's input is whole, and not if the call failed."""

    def register(function: View) -> View:
        _views.update(dict.fromkeys(tools, function))
        return function

    return register


def detail_of(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    discover(__name__)
    state = call["state"]
    if "error" in state:
        message = state["error"]["message"].strip()
        if state["error"]["type"] == "permission.rejected" and not opened:
            message = message.partition("They said: ")[2]  # The rest is advice to the model.
        lines = prose(message, width - 2, "muted") if message else []
        if len(lines) > ERROR_LINES + 1 and not opened:
            lines[ERROR_LINES:] = [more(len(lines) - ERROR_LINES, width - 2)]
        return [*(_arguments(call, width) if opened else []), *railed(lines)]
    if not isinstance(state["input"], dict):
        return []
    return _views.get(call["name"], _anything)(call, width, opened)


def railed(lines: list[Line]) -> list[Line]:
    """Output, two cells narrower, behind a thin line."""
    return indent(lines, [("│ ", "edge")], [("│ ", "edge")])


def result_lines(call: ToolBlock, width: int, last: int | None = None) -> list[Line]:
    output = call_output(call).removesuffix(f"[Exit code {call['state'].get('metadata', {}).get('exit')}]")
    return railed(output_lines(output, width - 2, last))


def _arguments(call: ToolBlock, width: int) -> list[Line]:
    return code_lines(json.dumps(call["state"]["input"], indent=2, ensure_ascii=False), "json", width)


def _anything(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    return [*_arguments(call, width), *result_lines(call, width)] if opened else []
