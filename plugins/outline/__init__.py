"""Let the model see the shape of a Python file without reading all of it."""

import ast
import asyncio
from collections.abc import Iterator

from pydantic import BaseModel

from noircode.plugin import AgentDefinition, Context, Plugin, ToolError

MAX_BYTES = 5_000_000

plugin = Plugin()
plugin.prompt("outline", "Before you read a long Python file, use `outline` to find the lines that matter.")
plugin.command("tour", "Explain how a Python file is organised", "Outline $1, and explain it.", hint="FILE")
plugin.agent(
    AgentDefinition(
        "mapper",
        "Maps the classes and functions of a Python package.",
        "Outline the package's files, and answer with what each is for, by path and line.",
        tools=("glob", "read", "outline"),
        read_only=True,
    )
)


class File(BaseModel):
    path: str


async def may_read(input: File, context: Context) -> None:
    context.deps.guard.permit_paths(context, "read", [context.deps.resolve(input.path)])


@plugin.tool(read_only=True, ask=False, check=may_read)
async def outline(input: File, context: Context) -> str:
    """List the classes and functions of a Python file, with their lines."""
    path = context.deps.resolve(input.path)
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ToolError(f"{input.path} is not a file of up to 5 MB.")
    try:
        tree = await asyncio.to_thread(lambda: ast.parse(path.read_bytes()))
    except SyntaxError as error:
        raise ToolError(f"{input.path}, line {error.lineno}: {error.msg}") from None
    return "\n".join(definitions(tree)) or "It defines no classes or functions."


def definitions(parent: ast.AST, indent: str = "") -> Iterator[str]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ClassDef):
            yield f"{indent}class {node.name}  # {node.lineno}-{node.end_lineno}"
            yield from definitions(node, indent + "  ")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield f"{indent}def {node.name}({ast.unparse(node.args)})  # {node.lineno}-{node.end_lineno}"
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from definitions(node, indent)
