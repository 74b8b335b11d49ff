"""Commands, reactions and panels, for every interface. Each module here is loaded; see docs/tui.md."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.tui.interface import Interface
    from noircode.tui.render.lines import Line

Action = Callable[[Any, str], Awaitable[None] | None]  # takes the interface, and what was typed after the name
Reaction = Callable[["Interface", "Json"], Awaitable[None] | None]
Panel = Callable[["Interface", int], "list[Line]"]


class Command(NamedTuple):
    name: str
    summary: str
    run: Action
    keys: tuple[str, ...] = ()
    argument: str = ""  # as help shows it; in brackets if it may be left out
    aliases: tuple[str, ...] = ()
    listed: bool = True  # whether it is a `/` command, or only a key
    in_full: bool = False  # Completion never offers it, so that a half-typed command cannot become it.
    only: type = object  # the kind of interface that it needs
    when: Callable[[Any], object] = bool  # its keys go to the draft while this is false
    sends: bool = False  # It sends its argument on, so it gets that with its pastes folded as well, as `typed`.
    custom: str = ""  # the server's name for it, if it is a skill or one of the user's own

    @property
    def needs_argument(self) -> bool:
        return self.argument[:1] not in ("", "[")


COMMANDS: dict[str, Command] = {}
REACTIONS: dict[str, list[Reaction]] = {}
PANELS: list[Panel] = []


def command[A: Action](name: str, summary: str, **details: Any) -> Callable[[A], A]:
    """`details` are the other fields of `Command`. A `ClientError` that it raises is shown to the user."""

    def register(function: A) -> A:
        COMMANDS[name] = Command(name, summary, function, **details)
        return function

    return register


def on(*moments: str) -> Callable[[Reaction], Reaction]:
    """React to events of these types, with their data; or to `opened`, when a folder or session has been."""

    def register(function: Reaction) -> Reaction:
        for moment in moments:
            REACTIONS.setdefault(moment, []).append(function)
        return function

    return register


def panel(function: Panel) -> Panel:
    """Lines to show above the draft, for a width. It is called for every frame, so it must be quick."""
    PANELS.append(function)
    return function
