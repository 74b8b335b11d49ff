"""What the model loop leaves to the agent that uses it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from noircode.protocol.messages import Message
from noircode.protocol.sessions import InboxItem
from noircode.runtime.model import Model, ModelError
from noircode.runtime.tool import Tool, ToolContext, ToolResult


@dataclass(frozen=True)
class Step:
    model: Model
    context: list[Message]  # what the model is to see
    agent: str = "agent"
    max_output: int | None = None


class Assistant[Deps = Any](ABC):
    """Made for one run of one turn."""

    tools: Mapping[str, Tool[Any, Deps]]
    deps: Deps

    @abstractmethod
    async def prepare(self) -> Step:
        """Before each model step: state instructions, make room, and choose the model."""

    async def before_calls(self, count: int) -> None:  # noqa: B027
        """Before each batch of a step's `count` calls is checked."""

    async def invoke(self, tool: Tool[Any, Deps], input: Any, context: ToolContext[Deps]) -> ToolResult:
        """Run a call that has passed its checks, once the reply and the note that an effect has begun are stored."""
        await context.turn.commit()
        return tool.present(await tool.run(input, context))

    def redact(self, value: Any, context: ToolContext[Deps]) -> Any:
        """The last word on the text or the metadata of a result or an error."""
        return value

    def heed(self, item: InboxItem) -> bool:
        """A prompt would join the turn. Say whether it may; if not, it gets a turn of its own."""
        return True

    async def shrink(self, error: ModelError) -> bool:
        """The request overflowed the model's window. Say whether there is now more room."""
        return False
