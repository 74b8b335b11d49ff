"""What `grep` and `glob` share."""

import os
from pathlib import Path
from typing import Any

from noircode.runtime.tool import ToolResult
from noircode.tools.scope import Context, Scope
from noircode.workspace.output import Output
from noircode.workspace.search import Found, Searcher
from noircode.workspace.text import legible


def searcher(scope: Scope) -> Searcher:
    return Searcher(scope.environment, scope.project)


def prefix(scope: Scope, folder: Path) -> str:
    """What makes a path from the folder into one that the model can use."""
    shown = scope.display(folder)
    return "" if shown == "." else os.path.join(shown, "")


def listing(context: Context, lines: list[str], found: Found[Any], nothing: str) -> ToolResult:
    """A long one keeps its head and tail, and is saved whole."""
    scope = context.deps
    output = Output(scope.outputs / f"search-{os.urandom(4).hex()}.txt", lambda t: scope.guard.mask(t, context))
    output.write(legible("\n".join(lines) or nothing).encode())
    note = "" if found.complete else "\n[The search stopped at its limit, so there may be more. Narrow it.]"
    return ToolResult(output.text() + note, {"count": len(lines)})
