"""An `Agent`'s part in the model loop: context from memory and prompt modules, and bounded history."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from noircode.protocol.messages import Message, SystemMessage
from noircode.runtime.assistant import Assistant, Step
from noircode.runtime.history import load_history
from noircode.runtime.loop import run_loop
from noircode.runtime.model import Model, ModelError
from noircode.runtime.tool import Tool, ToolContext, ToolResult
from noircode.runtime.turn import Turn, resolved

Prompt = str | Callable[[Turn], str | Awaitable[str]]


class Memory(Protocol):
    """What outlives the history that the model sees."""

    async def recall(self, noir: Turn) -> str:
        """Text for the system prompt of this turn."""

    async def remember(self, noir: Turn, answer: str) -> None:
        """Called with the turn's answer; again if a crash cuts it short."""


@dataclass(frozen=True)
class Capability:
    """Tools, with the prompt modules that explain them."""

    tools: Sequence[Tool] = ()
    prompts: Sequence[Prompt] = ()
    close: Callable[[], object] | None = None


class Chat(Assistant[None]):
    deps = None

    def __init__(self, turn: Turn, model: Model, prompts: Sequence[Prompt], memory: Memory | None) -> None:
        self._turn, self._model, self._prompts, self._memory = turn, model, prompts, memory
        self.tools = turn.tools
        self._system = ""

    async def answer(self) -> str:
        turn, memory = self._turn, self._memory
        modules = [*self._prompts, *([] if memory is None else [memory.recall])]
        sections = [module if isinstance(module, str) else await resolved(module(turn)) for module in modules]
        self._system = "\n\n".join(filter(None, sections))
        await load_history(turn, 2 * self._room)  # Turns' endings are stored as messages too.
        answer = await run_loop(turn, self)
        if memory is not None:
            await turn.run("noir.remember", lambda: memory.remember(turn, answer))
        return answer

    @property
    def _room(self) -> int:
        return int(self._turn.progress.get("room", self._turn.limits.history_messages))

    def _window(self) -> list[Message]:
        """The latest messages, from a prompt on. A turn that outgrows the room keeps its own prompt."""
        turn = self._turn
        seen: list[Message] = [m for m in turn.messages if m["type"] != "idle" and "error" not in m]
        latest = seen[-self._room :]
        first = next((index for index, message in enumerate(latest) if message["type"] == "user"), None)
        if first is not None:
            return latest[first:]
        return [{"type": "user", "id": "", "time": {"created": 0}, "text": turn.text}, *(latest[1:] or latest)]

    async def prepare(self) -> Step:
        system: SystemMessage = {
            "type": "system",
            "id": "",
            "time": {"created": 0},
            "text": self._system,
            "base": True,
            "sections": {},
        }
        return Step(self._model, [system, *self._window()])

    async def shrink(self, error: ModelError) -> bool:
        shown = len(self._window())
        self._turn.progress["room"] = max(1, shown // 2)
        return len(self._window()) < shown

    async def invoke(self, tool: Tool[Any, None], input: Any, context: ToolContext[None]) -> ToolResult:
        with self._turn.scope(context.call_id):
            return await super().invoke(tool, input, context)
