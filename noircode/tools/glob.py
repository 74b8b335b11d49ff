"""The `glob` tool."""

import asyncio
import os
import re
from pathlib import Path

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import Arguments, Name, explained
from noircode.tools.scope import Context, Scope
from noircode.tools.searching import listing, prefix, searcher
from noircode.workspace.globs import Glob


class GlobInput(Arguments):
    pattern: Name
    path: Name | None = None

    def split(self, scope: Scope) -> tuple[Path, str]:
        """The folder that the pattern's fixed start leads to, which is the one judged, and the rest."""
        fixed = re.match(r"([^*?\[{]*/)?", self.pattern)[0]  # type: ignore[index]
        folder = scope.resolve(fixed if fixed.startswith("~/") else os.path.join(self.path or ".", fixed))
        return folder, f"./{self.pattern.removeprefix(fixed)}" if fixed else self.pattern


async def _check(input: GlobInput, context: Context) -> None:
    context.deps.guard.permit_paths(context, "read", [input.split(context.deps)[0]])


@tool(retry="safe", check=_check)
async def glob(input: GlobInput, context: Context) -> ToolResult:
    """List files by a pattern such as src/**/*.{c,h}; without a slash, at any depth. Skips ignored files."""
    scope = context.deps
    folder, pattern = input.split(scope)
    start = prefix(scope, folder)
    if not os.path.isdir(folder):
        raise ToolError(f"There is no folder {start}.")
    with explained(input.pattern):
        found = await searcher(scope).files(folder, Glob(pattern))

    def shown() -> list[str]:
        return [start + path for path in sorted(found.items) if scope.guard.read_effect(folder / path) != "deny"]

    return listing(context, await asyncio.to_thread(shown), found, "No files match. Ignored ones are left out.")
