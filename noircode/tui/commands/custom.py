"""Have skills and the user's own commands at hand for help and the palette."""

from typing import TYPE_CHECKING

from noircode.tui.commands import on
from noircode.tui.errands import later
from noircode.tui.interface import Interface

if TYPE_CHECKING:
    from noircode.protocol.messages import Json


@on("opened")
def opened(ui: Interface, _: Json) -> None:
    later(ui, Interface.load_commands)
