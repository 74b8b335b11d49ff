"""The `patch` tool."""

from functools import cached_property

from noircode.runtime.errors import ToolError
from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import Arguments, Content, explained
from noircode.tools.changes import make_changes
from noircode.tools.plan import Plan
from noircode.tools.scope import Context
from noircode.workspace.edits import hunk_spans
from noircode.workspace.patches import Operation, PatchError, parse_patch
from noircode.workspace.text import Text, decode

MAX_FILES = 500


class PatchInput(Arguments):
    patch: Content

    @cached_property
    def operations(self) -> list[Operation]:
        try:
            operations = parse_patch(self.patch)
        except PatchError as error:
            raise ToolError(f"The patch is malformed. {error}", "tool.input") from None
        if len(operations) > MAX_FILES:
            raise ToolError(f"A patch may change {MAX_FILES} files at most. Split it.", "tool.input")
        return operations

    def names(self) -> list[str]:
        return [name for operation in self.operations for name in (operation.path, operation.move_to) if name]

    def plan(self, plan: Plan) -> None:
        try:
            for operation in self.operations:
                with explained(operation.path):
                    _plan_operation(operation, plan)
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}", error.failure["type"]) from None
        if not plan.changes:
            raise ToolError("This patch would change nothing. Patches keep a file's line endings.")


def _plan_operation(operation: Operation, plan: Plan) -> None:
    name, hunks = operation.path, operation.hunks
    if operation.kind == "add":
        if plan.content(name) is not None:
            raise ValueError("It exists already. Update it instead")
        plan.create(name, Text("").splice(hunk_spans("", hunks)).raw)
    elif operation.kind == "delete":
        if hunks:  # what they quote must be all that is lost
            text = decode(plan.existing(name))
            if text.splice(hunk_spans(text.text, hunks)).raw.strip():
                raise ValueError("It has more lines than the patch deletes")
        _remove(name, plan)
        plan.replaced.add(plan.real[name])
        return
    elif hunks:
        plan.revise(name, lambda text: hunk_spans(text, hunks))
    data, mode = plan.existing(name), plan.mode(name)
    if operation.executable is not None and operation.executable != bool(mode & 0o100):
        mode = mode | (mode & 0o444) >> 2 if operation.executable else mode & ~0o111
        plan.set_mode(name, mode)
    if (target := operation.move_to) and plan.real[target] != plan.real[name]:
        with explained(target):
            if plan.content(target) is not None:
                raise ValueError("It exists already, and a move does not overwrite")
            plan.put(target, data)
            plan.set_mode(target, mode)
        _remove(name, plan)
        plan.moved[plan.real[target]] = plan.real[name]


def _remove(name: str, plan: Plan) -> None:
    if plan.scope.resolve(name).is_symlink():
        raise ValueError("It is a symlink. Move or remove it with the shell")
    plan.existing(name)
    plan.put(name, None)


@tool(
    retry="idempotent",
    description=(
        "Change many files at once, all or nothing. Give a unified diff, or:\n*** Begin Patch\n"
        "*** Add File: a\n+line\n*** Update File: b\n*** Move to: c (optional)\n@@ def enclosing():\n context\n"
        "-old\n+new\n*** Delete File: d\n*** End Patch"
    ),
)
async def patch(input: PatchInput, context: Context) -> ToolResult:
    return await make_changes(input, context)
