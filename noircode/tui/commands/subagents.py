"""Step into a subagent's session, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from noircode.client.errors import ClientError
from noircode.tui.commands import command, panel
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import Line, hints, row

if TYPE_CHECKING:
    from noircode.protocol.sessions import Session

LISTED = 200


def _parent(ui: Interface) -> str | None:
    return ui.conversation.session.get("parentID")


@command("subagents", "Step into a subagent's session")
async def subagents(ui: Interface, _: str) -> None:
    """From inside one that has none of its own, it offers its siblings."""
    for parent in filter(None, (ui.conversation.id, _parent(ui))):
        if children := await ui.api("GET", "/api/session", query={"parentID": parent, "limit": LISTED}):
            children.sort(key=lambda child: (child["status"] != "running", -child["time"]["created"]))
            if chosen := await ui.pick("Subagents", [_option(ui, child) for child in children]):
                await ui.open(chosen)
            return
    raise ClientError("This session has started no subagent.")


@command("back", "Go back from a subagent; it goes on", keys=("escape",), when=_parent)
async def back(ui: Interface, _: str) -> None:
    if not (parent := _parent(ui)):
        raise ClientError("This is not a subagent's session. /subagents steps into one.")
    await ui.open(parent)


@panel
def inside(ui: Interface, width: int) -> list[Line]:
    if not _parent(ui):
        return []
    left = [("↳ ", "type"), ("Inside a subagent", "type bold"), (f" · {ui.agent}", "muted")]
    stop = ("/stop" if ui.conversation.running else "", "stops it")
    return [row(left, width, hints(stop, (ui.key_of("back") or "/back", "to go back")))]


def _option(ui: Interface, child: Session) -> Option[str]:
    outcome = child.get("outcome", "succeeded")
    note, role = ("done", "faint") if outcome == "succeeded" else (outcome, "bad")
    if child["status"] == "running":
        note, role = ("◆ needs you", "accent") if child["waiting"] else ("● running", "good")
    current = child["id"] == ui.conversation.id
    return Option(child["id"], child.get("title", "Untitled"), child["agent"], note, role, current)
