"""The model contract: a request in, a stream of parts out."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from noircode.protocol.messages import (
    AssistantMessage,
    Content,
    Failure,
    FinishReason,
    Json,
    ModelRef,
    Tokens,
    ToolBlock,
)


@dataclass(frozen=True)
class ModelInfo:
    ref: ModelRef
    context: int = 128_000
    output: int = 8_192


class ToolSpec(NamedTuple):
    name: str
    description: str
    parameters: Json


class UserTurn(NamedTuple):
    """Whatever reaches the model in the user's role: a prompt, a note or a summary."""

    content: list[Content]


@dataclass(frozen=True)
class ModelRequest:
    """`history` starts with a user turn, and every call in it has its result."""

    system: str
    history: Sequence[UserTurn | AssistantMessage]
    tools: Sequence[ToolSpec] = ()
    cache_key: str = ""
    max_output: int | None = None


def result_of(call: ToolBlock) -> list[Content]:
    """What the model is told that a settled call gave."""
    state = call["state"]
    if "error" in state:
        return [{"type": "text", "text": f"Error: {state['error']['message']}"}]
    return state["content"]


# `block` is any number that tells one block of a reply from another; blocks keep their first-seen order.


class Text(NamedTuple):
    block: int
    text: str


class Reasoning(NamedTuple):
    block: int
    text: str


class Call(NamedTuple):
    block: int
    id: str
    name: str


class Arguments(NamedTuple):
    """A piece of the JSON text of the call that `block` began."""

    block: int
    text: str


class Native(NamedTuple):
    """Provider data to store with a block that has begun, and to get back with the history."""

    block: int
    data: Json


class Finish(NamedTuple):
    """The last part. A stream that ends without it was cut short."""

    reason: FinishReason
    tokens: Tokens
    cost: float | None = None


Part = Text | Reasoning | Call | Arguments | Native | Finish


@dataclass(eq=False)
class ModelError(Exception):
    """`transient` is retried, `overflow` compacts, and the others end the turn."""

    kind: Literal["transient", "overflow", "auth", "quota", "invalid"]
    message: str
    status: int | None = None
    retry_after_ms: int | None = None
    window: int | None = field(default=None, kw_only=True)  # the real context size, if an overflow names it

    def __str__(self) -> str:
        return self.message

    @property
    def failure(self) -> Failure:
        failure: Failure = {"type": f"provider.{self.kind}", "message": self.message}
        if self.status:
            failure["status"] = self.status
        return failure


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def stream(self, request: ModelRequest) -> AsyncGenerator[Part]:
        """One attempt. Raises `ModelError`; retrying is the loop's job."""
