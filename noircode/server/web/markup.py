"""The only place where outside text becomes HTML: Markdown, code and diffs."""

import base64
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape

from noircode.client.highlight import coloured, language_of
from noircode.client.markdown import new_parser
from noircode.client.patches import hunks_of
from noircode.protocol.text import printable

MAX_MARKDOWN = 300_000  # characters; more is shown as plain text
BRIEF_LINE = 400
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")


class _Renderer(RendererHTML):
    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return str(code(tokens[idx].content.removesuffix("\n"), "".join(tokens[idx].info.split()[:1])))

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.fence(tokens, idx)

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return str(_link(str(tokens[idx].attrs["href"])))

    def image(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """Never loaded: its address could carry data away."""
        return str(_link(str(tokens[idx].attrs["src"])) + Markup("[image: {}]</a>").format(tokens[idx].content))

    def td_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        """The page's policy forbids the usual `style`."""
        return f'<{tokens[idx].tag} class="{str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")}">'

    th_open = td_open


def _link(address: str) -> Markup:
    if _FOLLOWABLE.match(address):
        return Markup('<a href="{0}" title="{0}" target="_blank" rel="noopener noreferrer">').format(address)
    return Markup('<a title="{}">').format(address)


@cache
def _parser() -> MarkdownIt:
    return new_parser(breaks=True, renderer_cls=_Renderer)


def markdown(text: str) -> Markup:
    if len(text) > MAX_MARKDOWN:
        return Markup('<p class="plain">{}</p>').format(printable(text))
    return Markup(_parser().render(printable(text)))


@lru_cache(maxsize=32)
def code(text: str, language: str = "") -> Markup:
    return Markup('<pre class="code"><code>{}</code></pre>').format(
        Markup("\n").join(_lines(printable(text), language))
    )


def _lines(text: str, language: str) -> list[Markup]:
    lines: list[list[str]] = [[]]
    for piece, role in coloured(text, language):
        for number, part in enumerate(piece.split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append(f'<span class="{role}">{escape(part)}</span>' if role else escape(part))
    return [Markup("".join(parts)) for parts in lines[:-1]]


def tail(text: str, lines: int | None = None) -> str:
    """A program's output as a terminal would leave it."""
    final = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")]
    return "\n".join(map(_brief, final[-lines:]) if lines else final)


def _brief(line: str) -> str:
    return line if len(line) <= BRIEF_LINE else f"{line[:BRIEF_LINE]}…"


class Hunk(NamedTuple):
    file: str
    rows: Iterable[tuple[int, str, Markup]]


def diff(patch: str, path: str = "", limit: int | None = None, brief: bool = False) -> tuple[list[Hunk], int]:
    """The hunks, with `limit` rows at most, and how many rows were left out."""
    hunks = hunks_of(printable(patch))
    total = sum(len(rows) for _, rows in hunks)
    left = shown = total if limit is None or total <= limit + 1 else limit
    drawn = []
    for name, rows in hunks:
        if rows := rows[:left]:
            left -= len(rows)
            lines = _lines("\n".join(_brief(text) if brief else text for _, _, text in rows), language_of(path or name))
            drawn.append(Hunk(name, [(n, sign, line) for (n, sign, _), line in zip(rows, lines, strict=False)]))
    return drawn, total - shown


def picture(uri: str) -> str:
    """The address, if it holds a plain image itself."""
    return uri if _PICTURE.fullmatch(uri) else ""


def attached_text(data: str) -> str:
    return base64.b64decode(data).decode(errors="replace")
