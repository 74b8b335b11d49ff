"""The `todo` tool."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from noircode.runtime.tool import ToolResult, tool
from noircode.tools.arguments import OR_AS_TEXT
from noircode.tools.scope import Context


class Item(BaseModel, defer_build=True):
    content: str = Field(max_length=1000)
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Todos(BaseModel, defer_build=True):
    items: Annotated[list[Item], Field(max_length=100), OR_AS_TEXT]


async def _check(todos: Todos, context: Context) -> None:
    context.deps.guard.permit(context, "todo", "*")


@tool(retry="idempotent", check=_check)
async def todo(todos: Todos, context: Context) -> ToolResult:
    """Replace your todo list, which the user sees. Use it for work of several steps, and keep it current."""
    items = [item.model_dump() for item in todos.items]
    context.emit("session.metadata.updated", metadata={"todos": items})
    done = sum(item.status == "completed" for item in todos.items)
    return ToolResult(f"{done} of {len(items)} done.", {"todos": items})
