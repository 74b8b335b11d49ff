"""The messages of a transcript, as stored and as sent to clients."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
FinishReason = Literal["stop", "length", "tool-calls", "content-filter"]
Outcome = Literal["succeeded", "failed", "interrupted"]


class ModelRef(TypedDict):
    providerID: str
    id: str
    variant: NotRequired[str]  # the reasoning effort


class CacheTokens(TypedDict):
    read: int
    write: int


class Tokens(TypedDict):
    """Disjoint counts: `input` leaves out cached tokens and `output` leaves out reasoning."""

    input: int
    output: int
    reasoning: int
    cache: CacheTokens


class Failure(TypedDict):
    type: str
    message: str
    status: NotRequired[int]


class Times(TypedDict):
    created: int
    completed: NotRequired[int]


class TextContent(TypedDict):
    type: Literal["text"]
    text: str


class FileContent(TypedDict):
    type: Literal["file"]
    uri: str  # a base64 `data:` URL
    mime: str
    name: NotRequired[str]


Content = TextContent | FileContent


class Attachment(TypedDict):
    """A file sent with a prompt: an image, or UTF-8 text under the type `text/plain`."""

    name: str
    mime: str
    data: str  # base64
    source: Json


class TextBlock(TypedDict):
    type: Literal["text", "reasoning"]
    text: str
    native: NotRequired[Json]  # what the provider wants back verbatim, such as a signature


class ToolState(TypedDict):
    status: Literal["streaming", "running", "completed", "error"]
    input: Any  # the JSON text so far while streaming, then an object
    content: NotRequired[list[Content]]  # what the model sees
    metadata: NotRequired[Json]  # what only interfaces see
    error: NotRequired[Failure]


class ToolBlock(TypedDict):
    """A call together with its result, so that the two cannot be parted."""

    type: Literal["tool"]
    id: str
    name: str
    state: ToolState
    time: Times
    native: NotRequired[Json]


Block = TextBlock | ToolBlock


class _Message(TypedDict):
    id: str
    time: Times


class UserMessage(_Message):
    type: Literal["user"]
    text: str
    files: NotRequired[list[Attachment]]
    metadata: NotRequired[Json]


class ScheduledRetry(TypedDict):
    attempt: int
    at: int
    error: Failure


class AssistantMessage(_Message):
    """One model step. `finish` is set once the whole reply has arrived."""

    type: Literal["assistant"]
    agent: str
    model: ModelRef
    content: list[Block]
    finish: NotRequired[FinishReason]
    tokens: NotRequired[Tokens]
    cost: NotRequired[float | None]  # USD; None when the price is unknown
    retry: NotRequired[ScheduledRetry]
    error: NotRequired[Failure]


class SystemMessage(_Message):
    """Instructions. A `base` message is the system prompt; later ones amend it."""

    type: Literal["system"]
    text: str
    base: bool
    sections: dict[str, str]  # a hash of each section's text, or "removed"


class SyntheticMessage(_Message):
    """A note to the model. Interfaces show its `description`, if it has one."""

    type: Literal["synthetic"]
    text: str
    description: NotRequired[str]


class ShellMessage(_Message):
    """A command that the user ran."""

    type: Literal["shell"]
    shellID: str
    command: str
    status: Literal["running", "exited", "timeout", "killed"]
    exit: NotRequired[int]
    output: NotRequired[Json]  # {output, cursor, size, truncated}


class CompactionMessage(_Message):
    """Once completed, `summary` stands in for every message before `keepFrom`."""

    type: Literal["compaction"]
    status: Literal["running", "completed", "failed"]
    reason: Literal["auto", "manual"]
    summary: str
    keepFrom: NotRequired[str]  # absent when nothing is kept
    request: NotRequired[str]  # the prompt being worked on, when it fell before `keepFrom`
    error: NotRequired[Failure]


class IdleMessage(_Message):
    """The end of a turn."""

    type: Literal["idle"]
    outcome: Outcome
    reason: NotRequired[str]
    error: NotRequired[Failure]


Message = (
    UserMessage | AssistantMessage | SystemMessage | SyntheticMessage | ShellMessage | CompactionMessage | IdleMessage
)
