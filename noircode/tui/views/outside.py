"""The web."""

from typing import TYPE_CHECKING

from noircode.client.calls import call_output
from noircode.tui.render.lines import Line, row
from noircode.tui.render.markdown import markdown_lines
from noircode.tui.views import railed, result_lines, view

if TYPE_CHECKING:
    from noircode.protocol.messages import ToolBlock

PREVIEW_RESULTS = 3


@view("web")
def web(call: ToolBlock, width: int, opened: bool) -> list[Line]:
    """Folded, it gives a search's first titles, and where a redirect led."""
    metadata, text = call["state"].get("metadata", {}), call_output(call)
    if opened:
        return railed(markdown_lines(text, width - 2)) if "url" in metadata else result_lines(call, width)
    if metadata.get("count"):
        titles = [result.partition("\n")[0] for result in text.split("\n\n")[:PREVIEW_RESULTS]]
        return railed([row([(title, "muted")], width - 2) for title in titles])
    asked = str(call["state"]["input"].get("url"))
    if (reached := metadata.get("url", asked)).rstrip("/") != asked.rstrip("/"):
        return railed([row([(f"→ {reached}", "muted")], width - 2)])
    return []
