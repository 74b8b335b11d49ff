"""The `write` tool."""

from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import Arguments, Content, Name, explained
from noircode.tools.changes import make_changes
from noircode.tools.plan import Plan
from noircode.tools.scope import Context
from noircode.workspace.files import digest
from noircode.workspace.text import BinaryError, Span


class WriteInput(Arguments):
    path: Name
    content: Content

    def names(self) -> list[str]:
        return [self.path]

    def plan(self, plan: Plan) -> None:
        path = plan.real[self.path]
        plan.replaced.add(path)
        with explained(self.path):
            before = plan.content(self.path)
            if not before:
                plan.create(self.path, self.content)
                return
            if plan.seen.get(path) not in (None, digest(before)):
                raise ValueError("It has changed since you read it. Read it again, and keep those changes")
            text = self.content.removeprefix("\ufeff").replace("\r\n", "\n")
            try:
                plan.revise(self.path, lambda old: [Span(0, len(old), text)])
            except BinaryError:
                plan.create(self.path, self.content)


@tool(retry="idempotent")
async def write(input: WriteInput, context: Context) -> ToolResult:
    """Create a file, and its folders, or replace one whole. Prefer `edit` for a file that exists."""
    return await make_changes(input, context)
