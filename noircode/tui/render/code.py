"""Highlighted code, diffs and the output of programs."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from noircode.client.figures import counted
from noircode.protocol.text import printable
from noircode.tui.render.lines import Line, Span, prose, row, split_lines, wrap

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MAX_HIGHLIGHTED = 60_000  # characters; a lexer would hold up the keyboard on more
_OPEN_CHUNK = 12
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_ALIASES = {"h": "c", "hpp": "cpp", "cc": "cpp", "yml": "yaml", "mjs": "js", "pyi": "py", "kt": "kotlin", "txt": ""}
_ROLES = {
    "Comment": "comment",
    "Keyword.Constant": "number",
    "Keyword.Type": "type",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Literal.String.Doc": "comment",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Name.Function": "function",
    "Name.Decorator": "function",
    "Name.Tag": "function",
    "Name.Class": "type",
    "Name.Builtin": "type",
    "Name.Exception": "type",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
    "Generic.Heading": "bold",
    "Generic.Subheading": "muted",
}


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(_ALIASES.get(language, language), stripnl=False)
    except ClassNotFound:
        return None


@cache
def _role(token: object) -> str:
    name = str(token).removeprefix("Token.")
    return next((role for prefix, role in _ROLES.items() if name.startswith(prefix)), "")


def language_of(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[2]


def highlighted(code: str, language: str) -> list[list[Span]]:
    """The spans of each line."""
    code = printable(code)
    if not (language and len(code) <= MAX_HIGHLIGHTED and (lexer := _lexer(language.lower()))):
        return split_lines([(code, "")])
    return split_lines((text, _role(token)) for token, text in lexer.get_tokens(code + "\n"))[:-1]


@lru_cache(maxsize=256)
def code_lines(code: str, language: str, width: int) -> list[Line]:
    lines = highlighted(code, language)
    return [part for spans in lines for part in wrap(spans, width - 1, [(" ", "")], fill="surface", words=False)]


def growing_code_lines(code: str, language: str, width: int) -> list[Line]:
    """Highlighted in chunks, so that a delta costs one chunk however long the code has grown."""
    lines = code.split("\n")
    chunks = ("\n".join(lines[start : start + _OPEN_CHUNK]) for start in range(0, len(lines), _OPEN_CHUNK))
    return [line for chunk in chunks for line in code_lines(chunk, language, width)]


def diff_lines(patch: str, width: int, path: str = "", limit: int | None = None) -> list[Line]:
    """A unified diff with line numbers. Without `path`, each file is named above its changes."""
    return list(_diff_lines(patch, width, path, limit))


@lru_cache(maxsize=32)
def _diff_lines(patch: str, width: int, path: str, limit: int | None) -> list[Line]:
    hunks = _hunks(printable(patch))
    digits = len(str(max((rows[-1][0] for _, rows in hunks if rows), default=0))) + 1
    if not hunks:
        return prose(patch.strip(), width, "muted") if patch.strip() else []
    total = sum(len(rows) for _, rows in hunks)
    lines, named, left = list[Line](), path, total if limit is None or total <= limit + 1 else limit
    hidden = total - left
    for name, rows in hunks:
        if not (rows := rows[:left]):
            continue
        left -= len(rows)
        if not path and name != named:
            lines += prose(named := name, width, "bold")
        elif lines:
            lines.append(row([("⋯".rjust(digits), "faint")], width, fill="surface"))
        coloured = highlighted("\n".join(text for _, _, text in rows), language_of(path or name))
        for (number, sign, _), spans in zip(rows, coloured, strict=True):
            fill, role = {"+": ("added", "good"), "-": ("removed", "bad")}.get(sign, ("surface", "faint"))
            lines += wrap(spans, width, [(f"{number:>{digits}} {sign} ", role)], fill=fill, words=False)
    return [*lines, more(hidden, width)] if hidden else lines


def _hunks(patch: str) -> list[tuple[str, list[tuple[int, str, str]]]]:
    """Each hunk's file, and its rows as number, sign and text. Counts tell a removed `-- x` from a header."""
    hunks: list[tuple[str, list[tuple[int, str, str]]]] = []
    name, old, new, old_left, new_left = "", 0, 0, 0, 0
    for line in patch.removesuffix("\n").split("\n"):
        sign = line[:1] or " "
        if (old_left > 0 or new_left > 0) and sign in "+- ":
            hunks[-1][1].append((old if sign == "-" else new, sign, line[1:]))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif header := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in header.groups())
            hunks.append((name, []))
        elif line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            name = line[4:].removeprefix("a/" if sign == "-" else "b/")
    return hunks


def output_lines(text: str, width: int, last: int | None = None, role: str = "muted") -> list[Line]:
    """As a terminal would leave it: of a line redrawn with carriage returns, only the final state."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")] if text.strip() else []
    if last is None:
        return [part for line in lines for part in wrap([(line.expandtabs(4), role)], width, words=False)]
    shown = [row([(line[: 8 * width].expandtabs(4), role)], width) for line in lines[-last:]]
    return [more(len(lines) - last, width, "earlier"), *shown] if len(lines) > last else shown


def more(count: int, width: int, which: str = "more") -> Line:
    return row([(f"… {counted(count, f'{which} line')}", "faint")], width)
