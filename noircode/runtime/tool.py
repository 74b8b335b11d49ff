"""The tool contract."""

import hashlib
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Never, TypedDict, Unpack, get_args, get_type_hints

from pydantic import TypeAdapter, ValidationError

from noircode.protocol.events import EventType
from noircode.protocol.messages import FileContent, Json
from noircode.runtime.errors import ToolError
from noircode.runtime.model import ToolSpec
from noircode.runtime.schema import describe_errors, tool_schema
from noircode.store.contract import Approval, ApprovalKind, ToolStep

if TYPE_CHECKING:
    from noircode.runtime.turn import Turn

Retry = Literal["safe", "idempotent", "never"]
APPROVAL_TIMEOUT_MS = 24 * 3_600_000


def check_retry(retry: str) -> None:
    """A misspelt "never" must not pass for leave to repeat."""
    if retry not in get_args(Retry):
        raise ValueError(f'retry is "safe", "idempotent" or "never", not {retry!r}.')


@dataclass(frozen=True)
class ToolResult:
    text: str  # for the model
    metadata: Json = field(default_factory=dict)  # for interfaces
    files: Sequence[FileContent] = ()


@dataclass(frozen=True)
class ToolContext[Deps = Any]:
    """One call's view of its turn."""

    turn: Turn
    message_id: str
    call_id: str
    deps: Deps

    @property
    def idempotency_key(self) -> str:
        """The same for this call however often it is replayed."""
        return f"{self.turn.execution_id}:{self.call_id}"

    @property
    def connectors(self) -> Mapping[str, Any]:
        return self.turn.connectors

    @property
    def note(self) -> Any:
        """What an earlier run of this call left with `checkpoint`, or None."""
        step = self.turn.steps.get(self.idempotency_key)
        return step and step.output

    async def checkpoint(self, note: Any) -> None:
        """Durably leave JSON for a replay of this call, before an effect."""
        self.turn.record_step(ToolStep(self.idempotency_key, done=False, output=note))
        await self.turn.commit()

    def emit(self, type: EventType, /, **data: Any) -> None:
        self.turn.emit(type, **data)

    def progress(self, metadata: Json) -> None:
        """Show interfaces how the call is going. Each report replaces the last."""
        json.dumps(metadata)  # It must fail in the tool, and not later in the journal.
        self.emit("session.tool.progress", assistantMessageID=self.message_id, id=self.call_id, metadata=metadata)

    def ask(self, kind: ApprovalKind, request: Json, about: str = "", expires_ms: int | None = None) -> Approval:
        """The user's answer. Until there is one this parks the turn, and the call later starts over.

        A call that asks more than once tells its requests apart by `about`.
        """
        source = {"type": "tool", "messageID": self.message_id, "id": self.call_id}
        return self.turn.requests.ask(kind, {**request, "source": source}, f"{self.call_id}:{about}", expires_ms)

    def answered(self, kind: ApprovalKind, about: str = "") -> Approval | None:
        """The answer that `ask` got earlier, if any, without asking."""
        return self.turn.requests.answered(kind, f"{self.call_id}:{about}")


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    retry: Retry
    check: Callable[[Any, ToolContext], Awaitable[None]]
    approval: bool | Callable[[Any], bool]
    approval_timeout_ms: int
    project: Callable[[Any], str]
    max_output_bytes: int
    concurrent: bool


@dataclass(frozen=True)
class Tool[Input = Any, Deps = Any]:
    name: str
    description: str
    input: type[Input]
    run: Callable[[Input, ToolContext[Deps]], Awaitable[Any]]
    output: Any = Any
    retry: Retry = "never"
    # Policy: it may refuse or ask, has no effects, and runs before every attempt.
    check: Callable[[Input, ToolContext[Deps]], Awaitable[None]] | None = None
    approval: bool | Callable[[Input], bool] = False
    approval_timeout_ms: int = APPROVAL_TIMEOUT_MS
    project: Callable[[Any], str] | None = None  # the part of the output that the model sees
    max_output_bytes: int | None = None
    concurrent: bool = False  # may run beside its neighbours, as `safe` calls always do
    parameters: Json | None = None  # a JSON Schema to show in place of the one for `input`

    def __post_init__(self) -> None:
        check_retry(self.retry)

    @cached_property
    def _input(self) -> TypeAdapter[Input]:
        return TypeAdapter(self.input)

    @cached_property
    def _output(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.output)

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters or tool_schema(self._input))

    def parse(self, arguments: Json) -> Input:
        try:
            return self._input.validate_python(arguments)
        except ValidationError as error:
            raise ToolError(f"Invalid arguments for {self.name}: {describe_errors(error)}", "tool.input") from None

    async def admit(self, arguments: Json, context: ToolContext[Deps]) -> Input:
        """Validate a call and apply policy, which may refuse it or park the turn."""
        input = self.parse(arguments)
        if self.check:
            await self.check(input, context)
        if self.approval(input) if callable(self.approval) else self.approval:
            self._require_approval(arguments, context)
        return input

    def _require_approval(self, arguments: Json, context: ToolContext[Deps]) -> None:
        request = {"action": self.name, "resources": ["*"], "metadata": {"input": arguments}}
        these_arguments = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()
        approval = context.ask("permission", request, these_arguments, self.approval_timeout_ms)
        if approval.decision is None:
            raise ToolError("Nobody approved this call in time, so it was not run.", "permission.expired")
        if not approval.granted:
            reason = approval.decision.get("message") or ""
            raise ToolError(f"The user rejected this call. {reason}".strip(), "permission.rejected")

    def _validated(self, output: Any) -> Any:
        try:
            return self._output.validate_python(output)
        except ValidationError as error:
            message = f"{self.name} ran but returned invalid output: {describe_errors(error)}"
            raise ToolError(message, "tool.output") from None

    def as_json(self, output: Any) -> Any:
        """Validate what the tool returned, and give it as JSON."""
        if isinstance(output, ToolResult):
            return output.text
        return self._output.dump_python(self._validated(output), mode="json")

    def present(self, output: Any) -> ToolResult:
        """Validate what the tool returned and project it for the model."""
        if isinstance(output, ToolResult):
            return output
        if self.project:
            return ToolResult(self.project(self._validated(output)))
        value = self.as_json(output)
        return ToolResult(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def tool[Input, Deps](
    *bare: Never,
    **options: Unpack[ToolOptions],
) -> Callable[[Callable[[Input, ToolContext[Deps]], Awaitable[Any]]], Tool[Input, Deps]]:
    """Make a tool of `async def name(input: Model, context) -> Output`, described by its docstring."""
    if bare:
        raise TypeError("Write @tool(), with the brackets.")

    def build(function: Callable[[Input, ToolContext[Deps]], Awaitable[Any]]) -> Tool[Input, Deps]:
        hints = get_type_hints(function, include_extras=True)
        first, *others = list(inspect.signature(function).parameters) or [""]
        if first not in hints or not others or not inspect.iscoroutinefunction(function):
            raise TypeError(f"Write the tool as `async def {function.__name__}(input: SomeModel, context)`.")
        fields: Json = {"name": function.__name__, "description": " ".join((function.__doc__ or "").split())}
        fields.update(options)
        return Tool(input=hints[first], output=hints.get("return", Any), run=function, **fields)

    return build
