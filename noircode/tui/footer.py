"""All that sits below the transcript: panels, notices, a request, the draft and the status line."""

from noircode.tui import commands, status
from noircode.tui.desk import Desk
from noircode.tui.render.lines import BLANK, Line, box, indent, inset, quoting, wrap

MENU_ROWS = 8


def footer_lines(ui: Desk, width: int, height: int) -> list[Line]:
    """At most `height` rows."""
    approval = ui.approval
    typing = not ui.dialog and not (approval and approval.focused)
    lines = [
        *_composer_lines(ui, width, max(height // 2 - 2, 1), typing),
        *inset([status.status_line(ui, width - 4)]),
    ]
    if menu := ui.completion.menu:
        lines[:0] = inset(menu.lines(width - 4, max(min(MENU_ROWS, height - len(lines) - (7 if approval else 1)), 1)))
    if approval:
        lines[:0] = approval.lines(width, height - len(lines) - 1)
    above = [line for panel in commands.PANELS for line in panel(ui, width)]
    above += [*status.activity_line(ui, width), *status.waiting_lines(ui, width)]
    for text, error in ui.notices:
        mark, role = (("! ", "bad bold"), "bad") if error else (("· ", "accent"), "muted")
        above += wrap(quoting(text, role), width, [mark])
    return [BLANK, *above, *lines][-height:]


def _composer_lines(ui: Desk, width: int, height: int, typing: bool) -> list[Line]:
    composer, queue = ui.composer, ui.key_of("queue")
    if ui.conversation.running:
        placeholder = "Steer this turn" + (f", or queue a message with {queue}" if queue else "")
    else:
        placeholder = "Ask, or say what to build"
    title = []
    if shell := composer.text.startswith("!"):
        title = [("shell", "accent")]
    elif composer.draft.pastes and (unfold := ui.key_of("unfold")):
        title = [(f"{unfold} unfolds the paste", "faint")]
    text = indent(composer.lines(width - 6, height, placeholder, typing), [("› ", "accent" if typing else "faint")])
    return box(text, width, title, "accent" if shell else "edge")
