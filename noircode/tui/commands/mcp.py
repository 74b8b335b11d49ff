"""MCP servers: start them early, and show how they are."""

from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from noircode.client.figures import counted
from noircode.tui.commands import command, on
from noircode.tui.desk import Desk
from noircode.tui.errands import later
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import BLANK, Line, prose
lazy from noircode.tui.widgets.browser import Listing, browse

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.tui.widgets.browser import Render

POLL_SECONDS = 2
PLAIN_WAIT_SECONDS = 5  # for servers that are starting, since its list is printed once
_named: WeakKeyDictionary[Interface, list[str]] = WeakKeyDictionary()
_LOOKS = {
    "connected": ("● connected", "good"),
    "pending": ("◌ starting", "warn"),
    "disabled": ("disabled", "faint"),
    "failed": ("failed", "bad"),
    "needs_auth": ("needs sign-in", "warn"),
}


@command("mcp", "Show the MCP servers and their tools")
async def mcp(ui: Interface, _: str) -> None:
    async def options(wait: float | None = None) -> list[Option[Json]]:
        return list(map(_option, await ui.api("GET", "/api/mcp", query={"wait": wait})))

    async def details(server: Json) -> Render:
        return partial(_lines, server)

    wait = None if isinstance(ui, Desk) else PLAIN_WAIT_SECONDS
    listed = await options(wait)
    while listed and await browse(ui, Listing("MCP servers", listed, details, {"ctrl+r": "retry"}, reload=options)):
        listed = await options(wait or 0.01)
    if not listed:
        untrusted = "" if ui.place.trusted else " The project's own wait for /trust."
        ui.notify(f"No MCP server is set up. `noircode mcp add` adds one.{untrusted}")


@on("opened")
def opened(ui: Interface, _: Json) -> None:
    if "parentID" not in ui.conversation.session:
        later(ui, start_servers)


async def start_servers(ui: Interface) -> None:
    """Once they have settled, name those that are of no use."""
    servers = await ui.api("GET", "/api/mcp")
    if any(server["status"]["status"] == "pending" for server in servers):
        later(ui, start_servers, POLL_SECONDS)
    elif (down := [server["name"] for server in servers if "error" in server["status"]]) and down != _named.get(ui):
        _named[ui] = down
        ui.notify(f"MCP: {', '.join(down)} did not connect. /mcp says why.")


def _option(server: Json) -> Option[Json]:
    tools = counted(len(server["tools"]), "tool") if server["tools"] else ""
    return Option(server, server["name"], tools, *_LOOKS[server["status"]["status"]])


def _lines(server: Json, width: int) -> list[Line]:
    lines = prose(server["target"], width, "faint")
    if error := server["status"].get("error"):
        lines += [BLANK, *prose(error, width, "bad")]
    return [*lines, BLANK, *prose("  ".join(server["tools"]), width, "muted")] if server["tools"] else lines
