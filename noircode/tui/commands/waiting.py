"""One card at a time waits for the user, after any permission request."""

from collections.abc import Awaitable

from noircode.tui.commands import command, panel
from noircode.tui.commands.connect import connect_card
from noircode.tui.commands.questions import question_card
from noircode.tui.commands.trust import trust_card
from noircode.tui.desk import Desk
from noircode.tui.interface import Interface
from noircode.tui.render.lines import Line
from noircode.tui.widgets.cards import Card


def _card(ui: Interface) -> Card | None:
    return None if ui.request else question_card(ui) or trust_card(ui) or connect_card(ui)


@command("attend", "Open a waiting question or offer", keys=("tab",), listed=False, only=Desk, when=_card)
def attend(ui: Desk, _: str) -> Awaitable[None] | None:
    return ui.commands[card.command].run(ui, "") if (card := _card(ui)) else None


@panel
def waiting(ui: Interface, width: int) -> list[Line]:
    return card.lines(ui.key_of("attend"), width) if (card := _card(ui)) else []
