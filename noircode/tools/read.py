"""The `read` tool."""

import asyncio
import os
from pathlib import Path
lazy from difflib import get_close_matches

from pydantic import Field

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import Arguments, Name, explained
from noircode.tools.scope import Context, Scope
from noircode.workspace.files import real_path
from noircode.workspace.pages import PAGE_LINES, Image, Window, read_page


class ReadInput(Arguments):
    path: Name
    offset: int | None = Field(None, ge=0, description="First line, from 1")
    limit: int | None = Field(None, ge=0)
    column: int | None = Field(None, ge=0, description="To page through one long line")


async def _check(input: ReadInput, context: Context) -> None:
    context.deps.guard.permit_paths(context, "read", [context.deps.resolve(input.path)])


@tool(retry="safe", check=_check)
async def read(input: ReadInput, context: Context) -> ToolResult:
    """Read a file as `number|line`, 2000 lines at a time. Also shows images and lists folders."""
    path = context.deps.resolve(input.path)
    if not os.path.lexists(path):
        raise ToolError(f"{input.path}: There is no such file.{_suggestion(path, context.deps)}")
    budget = min(Window.budget, context.turn.limits.tool_result_bytes * 4 // 5)
    # Models that fill in every option send column 1, and mean whole lines.
    column = input.column if input.column and input.column > 1 else None
    window = Window(input.offset or 1, input.limit or PAGE_LINES, column, budget)
    with explained(input.path):
        page = await asyncio.to_thread(read_page, path, window)
    if isinstance(page, Image):
        image = page.as_content()
        image["name"] = path.name
        return ToolResult(f"The image {input.path} is attached.", {"lines": 0}, [image])
    counts = {"lines": page.lines, **({"entries": page.lines} if path.is_dir() else {})}
    return ToolResult(page.text, {**counts, "seen": {str(real_path(path)): page.digest}})


def _suggestion(path: Path, scope: Scope) -> str:
    if not (os.access(path.parent, os.R_OK) and path.parent.is_dir()):
        return ""
    names = {name.casefold(): name for name in os.listdir(path.parent)[:2000] if name.isprintable()}
    near = [path.with_name(names[name]) for name in get_close_matches(path.name.casefold(), names, cutoff=0.7)]
    shown = [scope.display(other) for other in near if scope.guard.read_effect(other) == "allow"]
    return f" Did you mean {' or '.join(shown)}?" if shown else ""
