"""Markdown that is still being written. Finished blocks are laid out once."""

import re
from functools import cache, lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING

lazy from markdown_it.tree import SyntaxTreeNode

from noircode.protocol.text import printable
from noircode.tui.render.code import code_lines, growing_code_lines
from noircode.tui.render.lines import BLANK, Line, Span, indent, inset, prose, row, styled, width_of, wrap
lazy from noircode.client.markdown import new_parser

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode as Node

MAX_BLOCK = 200_000  # characters; a larger block is shown as plain text
_SHORT = 400  # characters; keeping every version of a longer paragraph would fill memory
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,.'?!])*")  # one line that needs no parser
_EMPHASIS = {"strong": "bold", "em": "italic", "s": "strike", "link": "link"}
_TASKS = {"[ ] ": "○ ", "[x] ": "✓ ", "[X] ": "✓ "}
_UNSETTLED = 2  # a paragraph's last lines may yet turn out to begin a table


@cache
def _parser(inline: bool) -> MarkdownIt:
    """Blocks and their text are parsed apart, so that a growing list parses only its last item's text again."""
    return new_parser().disable([] if inline else ["inline", "text_join"])


class Markdown:
    def __init__(self, width: int, margin: int = 0) -> None:
        self._width, self._margin = width - margin, margin
        self._source = ""  # of the finished blocks
        self._finished: list[Line] = []
        self.settled = 0  # how many of the lines will not change

    def lines(self, text: str, growing: bool = False) -> list[Line]:
        if not text.startswith(self._source):
            self._source, self._finished = "", []
        source = text[len(self._source) :].split("\n")
        blocks = SyntaxTreeNode(_parser(False).parse("\n".join(map(printable, source)))).children
        starts = [block.map[0] for block in blocks if block.map]
        lines, done = self._finished.copy(), 0
        for block, start, end in zip(blocks, starts, [*starts[1:], len(source)], strict=False):
            lines += [BLANK] * bool(lines)
            if sum(map(len, source[start:end])) > MAX_BLOCK and block.type == "paragraph":
                lines += inset(prose("\n".join(source[start:end]).rstrip(), self._width), self._margin)
            else:
                lines += inset(_block(block, self._width, growing and end == len(source)), self._margin)
            if end < len(source) - 1:  # Only a whole line can show that the block before it has ended.
                self._finished, done = lines.copy(), end
        self._source += "".join(line + "\n" for line in source[:done])
        self.settled = len(self._finished)
        if not any(node.type == "table" for block in blocks[-2:] for node in block.walk()):
            self.settled = max(self.settled, _start_of_last(lines, _UNSETTLED))
        return lines


def markdown_lines(text: str, width: int) -> list[Line]:
    return prose(text, width) if _PLAIN.fullmatch(text) else Markdown(width).lines(text)


def _start_of_last(lines: list[Line], count: int) -> int:
    for number in reversed(range(len(lines))):
        if not (count := count - (not lines[number].wrapped)):
            return number
    return 0


def _block(node: Node, width: int, growing: bool) -> list[Line]:
    match node.type:
        case "heading":
            return wrap(styled(_text(node), "accent bold" if node.tag <= "h2" else "bold"), width)
        case "fence" | "code_block":
            language = "".join(node.info.split()[:1])
            return (growing_code_lines if growing else code_lines)(node.content.removesuffix("\n"), language, width)
        case "bullet_list" | "ordered_list":
            return _list(node, width, growing)
        case "blockquote":
            lines = [line for child in node.children for line in (BLANK, *_block(child, width - 2, growing))][1:]
            bar = [("│ ", "faint")]
            return indent([line._replace(spans=tuple(styled(line.spans, "italic"))) for line in lines], bar, bar)
        case "hr":
            return [Line((("─" * width, "edge"),))]
        case "table":
            return _table(node, width)
    return wrap(_text(node), width)


def _list(node: Node, width: int, growing: bool) -> list[Line]:
    lines: list[Line] = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = f"{number}. " if node.type == "ordered_list" else "• "
        if item.children and item.children[0].type == "paragraph":
            token = item.children[0].children[0].token
            if token and token.content[:4] in _TASKS:
                marker, token.content = _TASKS[token.content[:4]], token.content[4:]
        body = [line for child in item.children for line in _block(child, width - len(marker), growing)]
        first, *rest = indent(body or [BLANK], [(marker, "muted")])
        lines += [first if first.fill else first._replace(margin=0), *rest]  # A copy keeps the marker.
    return lines


def _text(node: Node) -> list[Span]:
    source = node.children[0].content if node.children else ""
    return (_short_inline if len(source) <= _SHORT else _inline)(source)


def _inline(source: str) -> list[Span]:
    spans: list[Span] = []
    roles: list[str] = []
    address, label_start = "", 0
    for token in _parser(True).parseInline(source)[0].children or ():
        kind, _, side = token.type.rpartition("_")
        if side == "open":
            roles.append(_EMPHASIS[kind])
            if kind == "link":
                address, label_start = str(token.attrs["href"]), len(spans)
        elif side == "close":
            roles.pop()
            if kind == "link" and address != "".join(text for text, _ in spans[label_start:]):
                spans.append((f" ({address})", "faint"))  # A label never hides where it leads.
        elif token.type in ("softbreak", "hardbreak"):
            spans.append(("\n", ""))
        elif token.type == "image":
            spans.append((f"[image: {token.content}] ({token.attrs['src']})", "faint"))
        else:
            spans.append((token.content, " ".join([*roles, "code"] if token.type == "code_inline" else roles)))
    return spans


_short_inline = lru_cache(maxsize=4096)(_inline)


def _table(node: Node, width: int) -> list[Line]:
    header, *body = [[_text(cell) for cell in tr.children] for part in node.children for tr in part.children]
    rows = [[styled(cell, "bold") for cell in header], *body]
    right = ["right" in str(cell.attrs.get("style")) for cell in node.children[0].children[0].children]
    widths = [min(width, max(1, *(width_of(cells[n]) for cells in rows))) for n in range(len(header))]
    room = width - 3 * (len(widths) - 1)
    if room < min(6 * len(widths), sum(widths)):
        return _records(rows, width)
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    lines: list[Line] = []
    table = [[wrap(cell, size) for cell, size in zip(cells, widths, strict=True)] for cells in rows]
    tall = any(len(cell) > 1 for columns in table[1:] for cell in columns)  # Only rules then tell the rows apart.
    for columns in table:
        for number, parts in enumerate(zip_longest(*columns, fillvalue=BLANK)):
            spans: list[Span] = []
            for part, size, flush_right in zip(parts, widths, right, strict=True):
                gap = (" " * (size - width_of(part.spans)), "")
                spans += [(" │ ", "edge"), *((gap, *part.spans) if flush_right else (*part.spans, gap))]
            lines.append(Line(tuple(spans[1:]), wrapped=number > 0))
        if columns is table[0] or (tall and columns is not table[-1]):
            lines.append(row([("─┼─".join("─" * size for size in widths), "edge")], width))
    return lines


def _records(rows: list[list[list[Span]]], width: int) -> list[Line]:
    """A table with too many columns for the screen, a cell to a line."""
    lines: list[Line] = []
    for cells in rows[1:]:
        for name, cell in zip(rows[0], cells, strict=True):
            lines += wrap([*name, (": ", "muted"), *cell], width)
        lines.append(BLANK)
    return lines[:-1]
