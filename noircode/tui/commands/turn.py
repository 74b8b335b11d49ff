"""Stop a turn, answer it, compact, and leave."""

import os
import signal
from typing import TYPE_CHECKING

from noircode.client.errors import ClientError
from noircode.tui.commands import command
from noircode.tui.desk import Desk, Notice
from noircode.tui.interface import Interface

if TYPE_CHECKING:
    from noircode.protocol.sessions import PermissionRequest

_AGAIN = "Press it again to quit."


@command("interrupt", "Stop the turn", keys=("escape",), aliases=("stop",))
async def interrupt(ui: Interface, _: str) -> None:
    if isinstance(ui, Desk):
        ui.notices = []
    if ui.conversation.running:
        await ui.conversation.call("POST", "interrupt")


@command("cancel", "Clear the draft, else stop the turn, else quit", keys=("ctrl+c",), listed=False, only=Desk)
def cancel(ui: Desk, _: str) -> None:
    if ui.draft:
        ui.composer.take()
    elif Notice(_AGAIN, False) in ui.notices:
        ui.quit()
    else:
        if ui.conversation.running:
            ui.spawn(ui.conversation.call("POST", "interrupt"))
        ui.notify(_AGAIN)


@command("quit", "Leave; a running turn goes on", keys=("ctrl+d",), aliases=("exit", "q"), when=lambda ui: not ui.draft)
def leave(ui: Interface, _: str) -> None:
    ui.quit()


@command("suspend", "Suspend to the shell", keys=("ctrl+z",), listed=False, only=Desk)
def suspend(ui: Desk, _: str) -> None:
    with ui.suspended():
        os.kill(0, signal.SIGTSTP)


@command("compact", "Summarise the conversation to free context", argument="[FOCUS]")
async def compact(ui: Interface, focus: str) -> None:
    if not ui.conversation.id:
        raise ClientError("There is nothing to compact yet.")
    await ui.conversation.submit("compact", focus=focus)


@command("answer", "Move to a permission request", keys=("tab",), listed=False, only=Desk, when=lambda ui: ui.request)
def answer(ui: Desk, _: str) -> None:
    if approval := ui.approval:
        approval.focused = True


def _request(ui: Interface) -> PermissionRequest:
    if not ui.request:
        raise ClientError("Nothing is waiting for permission.")
    return ui.request


@command("allow", "Allow the waiting request once", in_full=True)
async def allow(ui: Interface, _: str) -> None:
    await ui.answer(_request(ui), "once")


@command("always", "Allow the waiting request and others like it", in_full=True)
async def always(ui: Interface, _: str) -> None:
    if not _request(ui).get("save"):
        raise ClientError("This request cannot be saved as a rule. /allow allows it once.")
    await ui.answer(_request(ui), "always")


@command("reject", "Reject the waiting request", argument="[REASON]", in_full=True)
async def reject(ui: Interface, reason: str) -> None:
    await ui.answer(_request(ui), "reject", reason)
