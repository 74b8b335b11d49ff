"""Review what a project's settings would run, and trust it or not."""

from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from noircode.protocol.events import TURN_ENDINGS
from noircode.protocol.text import spelled_out
from noircode.tui.commands import command, on, panel
from noircode.tui.commands.mcp import start_servers
from noircode.tui.desk import Desk
from noircode.tui.errands import later
from noircode.tui.interface import Interface
from noircode.tui.render.lines import Line, hints, row
from noircode.tui.widgets.cards import Card
lazy from noircode.tui.render.policy import trust_lines
lazy from noircode.tui.widgets.consent import consent

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

SHOWN = 2
_untrusted: WeakKeyDictionary[Interface, Json] = WeakKeyDictionary()  # the review; `passed` once it has been put off


def trust_card(ui: Interface) -> Card | None:
    if not (review := _untrusted.get(ui)) or review.get("passed"):
        return None
    items = [item for item in review["items"] if not item["accepted"]]
    rows = [
        [(f"{spelled_out(i['key'])}  ", "muted"), (spelled_out(i["detail"][:300]), "bright")] for i in items[:SHOWN]
    ]
    others = f"… and {len(items) - SHOWN} more. " if len(items) > SHOWN else ""
    return Card("Trust this project?", [*rows, [(f"{others}Off until you do.", "faint")]], "review", "trust")


@command("trust", "Review the project's plugins, servers and rules")
async def trust(ui: Interface, _: str) -> None:
    review = await ui.api("GET", "/api/trust")
    if not review["items"]:
        ui.notify("Nothing in this project needs trust.")
    elif review["trusted"]:
        if await consent(ui, "This project is trusted", partial(trust_lines, review), "Keep", "Revoke trust"):
            await ui.api("DELETE", "/api/trust")
            ui.notify("This project is no longer trusted.")
    elif await consent(ui, "Trust this project?", partial(trust_lines, review), "Not now", "Trust"):
        await ui.api("POST", "/api/trust", {"fingerprint": review["fingerprint"]})
        ui.notify("Trusted, until any of this changes.")
        later(ui, start_servers)
    await _check(ui, passed=True)


@on("opened")
def opened(ui: Interface, _: Json) -> None:
    if ui.place.trusted:
        _untrusted.pop(ui, None)
    else:
        _drop_warning(ui)
        later(ui, _check, 0.05)


@on(*TURN_ENDINGS)
def turn_ended(ui: Interface, data: Json) -> None:
    """A turn may have pulled or written new settings."""
    if data["sessionID"] == ui.conversation.id:
        later(ui, _check)


@on("session.execution.started")
def passed_over(ui: Interface, _: Json) -> None:
    _untrusted.get(ui, {})["passed"] = True


@panel
def reminder(ui: Interface, width: int) -> list[Line]:
    if not _untrusted.get(ui, {}).get("passed"):
        return []
    left = [("◇ ", "warn"), ("Not trusted, so some of the project's settings are off", "faint")]
    return [row(left, width, hints(("/trust", "to review")))]


async def _check(ui: Interface, passed: bool = False) -> None:
    review = await ui.api("GET", "/api/trust")
    if review["trusted"] != ui.place.trusted:
        await ui.reload_place()
        _drop_warning(ui)
    if review["trusted"]:
        _untrusted.pop(ui, None)
    elif passed or review["fingerprint"] != _untrusted.get(ui, {}).get("fingerprint"):
        _untrusted[ui] = {**review, "passed": passed}
        if not (passed or isinstance(ui, Desk)):
            ui.notify("Type /trust to see what this project's settings would run.")


def _drop_warning(ui: Interface) -> None:
    """The card says the same."""
    if isinstance(ui, Desk):
        ui.notices = [notice for notice in ui.notices if "`noircode trust`" not in notice.text]
