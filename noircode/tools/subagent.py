"""The `subagent` tool."""

from pydantic import BaseModel, Field

from noircode.runtime.tool import ToolResult, tool
from noircode.tools.scope import Context


class Task(BaseModel, defer_build=True):
    agent: str = Field(description="explore, general or a listed one")
    description: str = Field(description="A few words", max_length=500)
    prompt: str = Field(description="The whole task: it sees nothing else", min_length=1)


async def _check(task: Task, context: Context) -> None:
    context.deps.guard.permit(context, "subagent", task.agent)


@tool(retry="idempotent", concurrent=True, check=_check)
async def subagent(task: Task, context: Context) -> ToolResult:
    """Give a self-contained task to an agent with its own context, and get its answer. Calls in one reply run
    side by side."""
    return await context.deps.subagents.run(context, task.agent, task.description, task.prompt)
