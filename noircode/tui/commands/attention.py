"""Ring when the user is needed, and name the window after the session."""

from typing import TYPE_CHECKING

from noircode.protocol.ids import now_ms
from noircode.protocol.text import printable
from noircode.tui.commands import on
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface

if TYPE_CHECKING:
    from noircode.protocol.messages import Json

LONG_TURN_MS = 10_000


@on("permission.asked", "form.created")
def asked(ui: Interface, _: Json) -> None:
    if not _watched(ui):
        _ring(ui, "needs an answer")


@on("session.execution.succeeded", "session.execution.failed")
def ended(ui: Interface, data: Json) -> None:
    """Where the terminal does not say whether it has the focus, only after a long turn."""
    conversation, watched = ui.conversation, _watched(ui)
    took = now_ms() - conversation.session["time"].get("busy", 0)
    if data["sessionID"] == conversation.id and (watched is False or (watched is None and took > LONG_TURN_MS)):
        _ring(ui, "has failed" if "error" in data else "has finished")


@on("opened", "session.renamed")
def name_window(ui: Interface, _: Json) -> None:
    if isinstance(ui, Desk):
        ui.write(f"\x1b]2;{_title(ui)}\x07")


def _title(ui: Interface) -> str:
    return " ".join(
        printable(f"NoirCode: {ui.conversation.session.get('title', ui.conversation.directory.name)}").split()
    )


def _watched(ui: Interface) -> bool | None:
    return ui.watched if isinstance(ui, Desk) else None


def _ring(ui: Interface, news: str) -> None:
    if ui.settings.notifications == "desktop":
        ui.write(f"\x1b]9;{_title(ui)} {news}\x07")
    if ui.settings.notifications != "off":
        ui.write("\a")
