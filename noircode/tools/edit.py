"""The `edit` tool."""

from collections.abc import Iterable

from noircode.permissions.secrets import MASK
from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import Arguments, Content, Name, explained
from noircode.tools.changes import make_changes
from noircode.tools.plan import Plan
from noircode.tools.scope import Context
from noircode.workspace.edits import replacement_spans
from noircode.workspace.text import Span


class EditInput(Arguments):
    path: Name
    old: Content
    new: Content
    all: bool | None = None

    def names(self) -> list[str]:
        return [self.path]

    def plan(self, plan: Plan) -> None:
        old, new = (text.replace("\r\n", "\n") for text in (self.old, self.new))

        def locate(text: str) -> Iterable[Span]:
            if (mask := MASK.search(old)) and mask[0] not in text:
                raise ValueError(f"{mask[0]} only stands for a secret and is not in the file. Quote the text around it")
            return replacement_spans(text, old, new, bool(self.all))

        with explained(self.path):
            if not old:
                raise ValueError("`old` is empty. Quote the text to replace, or use `write` for a new file")
            plan.revise(self.path, locate)
            if not plan.changes:
                raise ValueError("This would change nothing. Edits keep the file's line endings")


@tool(retry="idempotent")
async def edit(input: EditInput, context: Context) -> ToolResult:
    """Replace `old` with `new` in a file. Quote `old` exactly, without line numbers; it must be unique
    unless `all` is set. Returns the changed lines, so do not re-read.
    """
    return await make_changes(input, context)
