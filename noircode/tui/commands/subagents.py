"""Step into a subagent's session, and back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from noircode.client.calls import summarise_call
from noircode.client.errors import ClientError
from noircode.client.figures import counted
from noircode.protocol.events import TURN_ENDINGS
from noircode.tui.commands import command, on, panel
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import Line, hints, row

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Session

LISTED = 200
WATCHED = 4


@dataclass
class _Work:
    title: str = "A subagent"
    calls: int = 0
    latest: str = ""


_working: WeakKeyDictionary[Interface, dict[str, _Work]] = WeakKeyDictionary()  # by session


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


@on("session.created", "session.tool.called")
def note_work(ui: Interface, data: Json) -> None:
    if data["sessionID"] != ui.conversation.id:
        work = _working.setdefault(ui, {}).setdefault(data["sessionID"], _Work(data.get("title", _Work.title)))
        if "input" in data:
            call: Any = {
                **data,
                "time": {"created": 0},
                "state": {"status": "running", "input": data["input"], "metadata": {}},
            }
            summary = summarise_call(call)
            work.calls, work.latest = work.calls + 1, f"{summary.verb} {summary.subject}"


@on("opened", *TURN_ENDINGS)
def forget_work(ui: Interface, data: Json) -> None:
    if data.get("sessionID", ui.conversation.id) == ui.conversation.id:
        _working.pop(ui, None)
    else:
        _working.get(ui, {}).pop(data["sessionID"], None)


@panel
def at_work(ui: Interface, width: int) -> list[Line]:
    """What each running subagent did last. While one asks, only that one."""
    transcript, working = ui.conversation.transcript, _working.get(ui, {})
    asking = next((asked["sessionID"] for asked in transcript.permissions.values()), None)
    return [
        row(
            [("↳ ", "accent"), (work.title, "muted"), (f"  {work.latest}", "faint")],
            width,
            [(counted(work.calls, "call"), "faint")],
        )
        for id, work in working.items()
        if asking in (None, id)
    ][:WATCHED]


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
