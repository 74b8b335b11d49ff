"""A card waits above the draft, and takes no key until the user moves to it."""

from typing import NamedTuple

from noircode.tui.render.lines import Line, Span, box, row


class Card(NamedTuple):
    title: str
    rows: list[list[Span]]
    verb: str
    command: str  # that opens it

    def lines(self, key: str, width: int) -> list[Line]:
        invitation = [(key or f"/{self.command}", "accent bold"), (f" to {self.verb}", "")]
        *others, last = self.rows
        body = [*(row(spans, width - 4) for spans in others), row(last, width - 4, invitation)]
        return box(body, width, [(self.title, "accent bold")], "accent")
