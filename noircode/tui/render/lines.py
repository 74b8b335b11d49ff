"""Styled lines, the one thing that every part of an interface draws.

A span is a text and its roles, such as `("failed", "bad bold")`; the theme turns roles into colours. Text is
never parsed as markup, and `row` and `wrap` remove whatever a terminal would obey.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from noircode.protocol.text import printable

Span = tuple[str, str]
_QUOTED = re.compile(r"(?<![\w`])`([^`\n]+)`(?![\w`])")


class Line(NamedTuple):
    spans: tuple[Span, ...] = ()
    fill: str = ""  # the role of the background, from `margin` to the right edge
    margin: int = 0  # cells of decoration on the left, which copying leaves out
    wrapped: bool = False  # it continues the line above
    target: str = ""  # what a click on it means

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.spans)


BLANK = Line()


def cells(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def width_of(spans: Iterable[Span]) -> int:
    return sum(cells(text) for text, _ in spans)


def fitting(text: str, width: int, start: int = 0) -> int:
    """How many characters from `start` fit in `width` cells."""
    if width <= 0:
        return 0
    if (head := text[start : start + width + 1]).isascii():
        return min(len(head), width)
    if cell_len(head) <= width:  # Accents and joiners take no cells.
        head = text[start : start + 8 * width]
    return len(chop_cells(head, width)[0])


def breaks(text: str, width: int, words: bool = True) -> list[int]:
    """Where each row of a wrapped line ends."""
    ends, start = [], 0
    while (end := start + max(fitting(text, width, start), 1)) < len(text):
        start = (text.rfind(" ", start + 1, end) + 1 if words else 0) or end
        ends.append(start)
    return [*ends, len(text)]


def divide(spans: Iterable[Span], ends: Iterable[int]) -> Iterator[list[Span]]:
    """Cut at rising character offsets, in one pass."""
    source, position = iter(spans), 0
    text, role, used = "", "", 0
    for end in ends:
        part = []
        while position < end:
            if used == len(text):
                (text, role), used = next(source), 0
            piece = text[used : used + end - position]
            part.append((piece, role))
            used, position = used + len(piece), position + len(piece)
        yield part


def wrap(
    spans: Iterable[Span],
    width: int,
    first: Sequence[Span] = (),
    rest: Sequence[Span] | None = None,
    fill: str = "",
    words: bool = True,
) -> list[Line]:
    """`first` goes before the first row and `rest`, blank by default, before the others."""
    margin, lines = width_of(first), list[Line]()
    rest = [(" " * margin, "")] if rest is None else rest
    for logical in split_lines(spans):
        ends = breaks("".join(text for text, _ in logical), width - margin, words)
        for number, part in enumerate(divide(logical, ends) if len(ends) > 1 else [logical]):
            lines.append(Line((*(rest if lines else first), *part), fill, margin, number > 0))
    return lines


def split_lines(spans: Iterable[Span]) -> list[list[Span]]:
    lines: list[list[Span]] = [[]]
    for text, role in spans:
        for number, piece in enumerate(printable(text).replace("\t", "    ").split("\n")):
            if number:
                lines.append([])
            if piece:
                lines[-1].append((piece, role))
    return lines


def prose(text: str, width: int, role: str = "") -> list[Line]:
    return wrap([(text, role)], width)


def quoting(text: str, role: str = "") -> list[Span]:
    """For a sentence that sets names in backticks. Never for what must be shown exactly."""
    return [(part, f"{role} code" if number % 2 else role) for number, part in enumerate(_QUOTED.split(text))]


def row(left: Iterable[Span], width: int, right: Iterable[Span] = (), fill: str = "") -> Line:
    """One line. `right` is set against the right edge; what does not fit ends in an ellipsis."""
    left, right = _one_line(left), _one_line(right)
    if not right:
        return Line(tuple(shorten(left, width)), fill)
    right = shorten(right, max(width // 2, width - width_of(left) - 2))
    room = width - width_of(right)
    return Line((*pad(shorten(left, room - 2), room), *right), fill)


def _one_line(spans: Iterable[Span]) -> list[Span]:
    return [(printable(text).replace("\n", " ").replace("\t", " "), role) for text, role in spans if text]


def split_at(spans: Sequence[Span], *columns: int) -> list[list[Span]]:
    """Cut at rising cell columns."""
    text = "".join(text for text, _ in spans)
    return list(divide(spans, [*(fitting(text, column) for column in columns), len(text)]))


def text_at(line: Line, column: int) -> str:
    """The whole of the span that covers a cell."""
    for text, _ in line.spans:
        if (column := column - cells(text)) < 0:
            return text
    return ""


def shorten(spans: Sequence[Span], width: int) -> list[Span]:
    if width_of(spans) <= width:
        return list(spans)
    kept = split_at(spans, width - 1)[0]
    return [*kept, ("…", kept[-1][1])] if kept else []


def pad(spans: Sequence[Span], width: int) -> list[Span]:
    """Exactly `width` cells."""
    if (used := width_of(spans)) > width:
        used = width_of(spans := split_at(spans, width)[0])
    return [*spans, (" " * max(width - used, 0), "")]


def styled(spans: Iterable[Span], role: str) -> list[Span]:
    return [(text, f"{own} {role}") for text, own in spans]


def flatten(line: Line, width: int) -> list[Span]:
    """Exactly `width` cells, with the background put in."""
    spans = pad(line.spans, width)
    return [(text, f"{line.fill} {role}") for text, role in spans] if line.fill else spans


def indent(lines: Iterable[Line], first: Sequence[Span], rest: Sequence[Span] | None = None) -> list[Line]:
    """Put decoration before lines, outside their background."""
    margin = width_of(first)
    rest = [(" " * margin, "")] if rest is None else rest
    outside = [styled(prefix, "outside") for prefix in (first, rest)]
    return [
        Line((*outside[number > 0], *spans), fill, own + margin, wrapped, target)
        for number, (spans, fill, own, wrapped, target) in enumerate(lines)
    ]


def inset(lines: Iterable[Line], margin: int = 2) -> list[Line]:
    return indent(lines, [(" " * margin, "")])


def highlight(line: Line, start: int, end: int, role: str) -> Line:
    before, inside, after = split_at(line.spans, start, end)
    return line._replace(spans=(*before, *styled(inside, role), *after))


def box(lines: Iterable[Line], width: int, title: Sequence[Span] = (), edge: str = "edge") -> list[Line]:
    """A rounded frame around lines that are four cells narrower."""
    label = [(" ", ""), *row(title, width - 6).spans, (" ", "")] if title else []
    top = Line((("╭─", edge), *label, ("─" * (width - 3 - width_of(label)) + "╮", edge)))
    body = [Line((("│ ", edge), *flatten(line, width - 4), (" │", edge)), target=line.target) for line in lines]
    return [top, *body, Line((("╰" + "─" * (width - 2) + "╯", edge),))]


def hints(*pairs: tuple[str, str]) -> list[Span]:
    """Keys and what they do. One that is not bound is left out."""
    spans = [span for key, does in pairs if key for span in (("   ", ""), (key, "muted"), (f" {does}", "faint"))]
    return spans[1:]
