"""The screen before the first prompt."""

from typing import TYPE_CHECKING

from noircode.tui.render.lines import BLANK, Line, cells, inset, row

if TYPE_CHECKING:
    from noircode.tui.interface import Interface

_WORDMARK = (
    ("█▄  █ ▄▀▀▀▄ █ █▀▀▀▄", "▄▀▀▀▀ ▄▀▀▀▄ █▀▀▀▄ █▀▀▀▀"),
    ("█ ▀▄█ █   █ █ █▄▄▄▀", "█     █   █ █   █ █▀▀▀ "),
    ("█   █ ▀▄▄▄▀ █ █  ▀▄", "▀▄▄▄▄ ▀▄▄▄▀ █▄▄▄▀ █▄▄▄▄"),
)


def tips(ui: Interface) -> list[tuple[str, str]]:
    if ui.place.agent and not ui.model:
        return [
            ("/connect", "add a provider's key"),
            ("/model", "use a local server that is running"),
            ("noircode demo", "take the tour, with no key"),
        ]
    return [
        ("@", "mention a file"),
        ("!", "run a shell command"),
        ("/", "commands; /help for every key"),
        (ui.key_of("next-agent") or "/agent", "switch between build and plan"),
        (ui.key_of("sessions") or "/sessions", "pick up an earlier session"),
    ]


def greeting(ui: Interface) -> tuple[str, str]:
    if ui.ready.is_set() and not ui.place.agent:
        return "The settings have a fault. Fix it, then send.", "warn"
    if ui.ready.is_set() and not ui.model:
        return "No model is set up yet.", "warn"
    return "Describe a change, or ask about this code.", "muted"


def welcome_lines(ui: Interface, width: int, height: int) -> list[Line]:
    column = max(cells(key) for key, _ in tips(ui)) + 3
    mark = [row([(noir, "bright"), ("  ", ""), (code, "accent")], width) for noir, code in _WORDMARK]
    listed = [row([(key.ljust(column), "accent"), (does, "faint")], width) for key, does in tips(ui)]
    lines = [row([greeting(ui)], width), BLANK, *listed]
    if height > len(lines) + len(mark) + 1 and width > 44:
        lines[:0] = [*mark, BLANK]
    margin = max((width - max(cells(line.text) for line in lines)) // 2, 0)
    return [*[BLANK] * max((height - len(lines)) // 2, 0), *inset(lines, margin)][:height]
