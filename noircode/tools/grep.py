"""The `grep` tool."""

import asyncio
import re
from itertools import groupby
from pathlib import Path

from pydantic import Field

from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import Arguments, Name, explained
from noircode.tools.scope import Context, Scope
from noircode.tools.searching import listing, prefix, searcher
from noircode.workspace.files import open_regular
from noircode.workspace.globs import Glob
from noircode.workspace.lines import shorten
from noircode.workspace.search import Hit
from noircode.workspace.text import BinaryError, decode

WIDTH = 300


class GrepInput(Arguments):
    pattern: Name
    path: Name | None = None
    include: Name | None = Field(None, description="A glob such as *.{ts,tsx}")


async def _check(input: GrepInput, context: Context) -> None:
    context.deps.guard.permit_paths(context, "read", [context.deps.resolve(input.path or ".")])


@tool(retry="safe", check=_check)
async def grep(input: GrepInput, context: Context) -> ToolResult:
    """Search the lines of files by regular expression; (?i) ignores case. Skips ignored files."""
    scope = context.deps
    target = scope.resolve(input.path or ".")
    with explained(input.path or "grep"):
        single = not target.is_dir()
        if single:
            open_regular(target).close()
        # `*.py,*.js` is a common way to say `*.{py,js}`.
        glob = Glob(*re.split(r",\s*(?![^{]*\})", input.include)) if input.include and not single else None
        found = await searcher(scope).grep(input.pattern, target, glob)
    lines = await asyncio.to_thread(_lines, found.items, target.parent if single else target, scope, single)
    return listing(context, lines, found, "No matches. Ignored, binary and protected files are not searched.")


def _lines(hits: list[Hit], folder: Path, scope: Scope, permitted: bool) -> list[str]:
    """Hidden hits are not even counted: that would let patterns guess at a secret."""
    start = prefix(scope, folder)
    return [
        f"{start}{path}:{hit.line}:{_excerpt(hit)}"
        for path, group in groupby(sorted(hits), lambda hit: hit.path)
        if permitted or scope.guard.readable(folder / path)
        for hit in group
    ]


def _excerpt(hit: Hit) -> str:
    """Of a long line, the part with the match."""
    if hit.column > len(hit.text) + 1:
        return f"[a long line; the match is near column {hit.column}]"
    try:
        text = decode(hit.text)
    except BinaryError:
        return "[binary]"
    line = text.raw
    if len(line) > WIDTH:
        lead = len(hit.text[: hit.column].decode(text.encoding, "ignore")) - WIDTH // 6
        if lead > WIDTH // 3:
            line = f"…{line[len(shorten(line, lead)) :]}"
    return line if len(line) <= WIDTH else f"{shorten(line, WIDTH)}…"
