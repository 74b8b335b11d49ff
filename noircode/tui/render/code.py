"""Highlighted code, diffs and the output of programs."""

from functools import lru_cache

from noircode.client.figures import counted
from noircode.client.highlight import coloured, language_of
from noircode.client.patches import hunks_of
from noircode.protocol.text import printable
from noircode.tui.render.lines import Line, Span, prose, row, split_lines, wrap

_OPEN_CHUNK = 12


def highlighted(code: str, language: str) -> list[list[Span]]:
    """The spans of each line."""
    return split_lines(coloured(printable(code), language))[:-1]


def code_lines(code: str, language: str, width: int) -> list[Line]:
    lines = highlighted(code, language)
    return [part for spans in lines for part in wrap(spans, width - 1, [(" ", "")], fill="surface", words=False)]


_chunk_lines = lru_cache(maxsize=1024)(code_lines)


def growing_code_lines(code: str, language: str, width: int) -> list[Line]:
    """Highlighted in chunks, so that a delta costs one chunk however long the code has grown."""
    lines = code.split("\n")
    *whole, last = ("\n".join(lines[start : start + _OPEN_CHUNK]) for start in range(0, len(lines), _OPEN_CHUNK))
    return [line for chunk in whole for line in _chunk_lines(chunk, language, width)] + code_lines(
        last, language, width
    )


def diff_lines(patch: str, width: int, path: str = "", limit: int | None = None) -> list[Line]:
    """A unified diff with line numbers. Without `path`, each file is named above its changes."""
    return list(_diff_lines(patch, width, path, limit))


@lru_cache(maxsize=32)
def _diff_lines(patch: str, width: int, path: str, limit: int | None) -> list[Line]:
    hunks = hunks_of(printable(patch))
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
        texts = highlighted("\n".join(text for _, _, text in rows), language_of(path or name))
        for (number, sign, _), spans in zip(rows, texts, strict=True):
            fill, role = {"+": ("added", "good"), "-": ("removed", "bad")}.get(sign, ("surface", "faint"))
            lines += wrap(spans, width, [(f"{number:>{digits}} {sign} ", role)], fill=fill, words=False)
    return [*lines, more(hidden, width)] if hidden else lines


def output_lines(text: str, width: int, last: int | None = None, role: str = "muted") -> list[Line]:
    """As a terminal would leave it: of a line redrawn with carriage returns, only the final state."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in text.rstrip().split("\n")] if text.strip() else []
    if last is None:
        return [part for line in lines for part in wrap([(line.expandtabs(4), role)], width, words=False)]
    kept = lines if len(lines) <= last else [line for line in lines if line.strip()][-last:]
    shown = [row([(line[: 8 * width].expandtabs(4), role)], width) for line in kept]
    return [more(len(lines) - len(kept), width, "other"), *shown] if len(kept) < len(lines) else shown


def more(count: int, width: int, which: str = "more") -> Line:
    return row([(f"… {counted(count, f'{which} line')}", "faint")], width)
