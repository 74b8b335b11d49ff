"""Commands that go on in the background: list them, read them, stop them."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from noircode.client.errors import ClientError
from noircode.client.figures import counted, duration
from noircode.protocol.ids import now_ms
from noircode.tui.commands import command, on, panel
from noircode.tui.desk import Desk
from noircode.tui.errands import AFTER_PAINT, later
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.code import output_lines
from noircode.tui.render.lines import Line, hints, prose, row
lazy from noircode.tui.widgets.browser import Listing, browse

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.tui.widgets.browser import Render

POLL_SECONDS = 2  # No event marks a job's end.
_running: WeakKeyDictionary[Interface, list[Json]] = WeakKeyDictionary()
_polled: WeakSet[Interface] = WeakSet()


@command("jobs", "Read or stop background commands", aliases=("ps",))
async def jobs(ui: Interface, _: str) -> None:
    async def options() -> list[Option[Json]]:
        return list(map(_option, await _list(ui)))

    async def output(job: Json) -> Render:
        text = (await ui.conversation.call("GET", "job", job["id"], "output"))["output"]
        return lambda width: output_lines(text, width) or prose("It has printed nothing.", width, "faint")

    if not (listed := await options()):
        raise ClientError("This session has no background job.")
    while chosen := await browse(
        ui, Listing("Jobs", listed, output, {"ctrl+x": "stop"}, reload=options, rows=12, tail=True)
    ):
        await ui.conversation.call("DELETE", "job", chosen[0]["id"])
        if not (listed := await options()):
            break


@on("opened")
def opened(ui: Interface, _: Json) -> None:
    _running.pop(ui, None)
    if ui.conversation.id:
        _watch(ui)


@on("session.tool.success", "session.tool.failed")
def called(ui: Interface, data: Json) -> None:
    if data.get("metadata", {}).keys() & {"job", "sessionID"}:
        _watch(ui, 0)


@on("session.shell.ended")
def ran(ui: Interface, data: Json) -> None:
    """One of the user's own commands may have left something running."""
    if "job" in data["shell"]["metadata"]:
        _watch(ui, 0)


@panel
def running(ui: Interface, width: int) -> list[Line]:
    if not (found := _running.get(ui)):
        return []
    left = [("● ", "good"), (counted(len(found), "job"), "muted"), ("  " + " · ".join(map(_name, found)), "faint")]
    return [row(left, width, hints(("/jobs", "to read or stop")))]


def _watch(ui: Interface, seconds: float = AFTER_PAINT) -> None:
    if isinstance(ui, Desk) and ui not in _polled:
        _polled.add(ui)
        later(ui, _poll, seconds)


async def _poll(ui: Interface) -> None:
    _polled.discard(ui)
    try:
        await _list(ui)
    except ClientError:  # Jobs end with the server.
        _running[ui] = []
    if _running[ui]:
        _watch(ui, POLL_SECONDS)


async def _list(ui: Interface) -> list[Json]:
    found: list[Json] = await ui.conversation.call("GET", "job") if ui.conversation.id else []
    _running[ui] = [job for job in found if job["status"] == "running"]
    return found


def _name(job: Json) -> str:
    return " ".join(job["command"][:300].split())


def _option(job: Json) -> Option[Json]:
    if job["status"] == "running":
        return Option(
            job, _name(job), note=f"● {duration((now_ms() - job['time']['started']) / 1000)}", note_role="good"
        )
    note = {"killed": "stopped", "timeout": "timed out"}.get(job["status"], f"exit {job.get('exit', 0)}")
    return Option(job, _name(job), note=note, note_role="bad" if job.get("exit") else "faint")
