"""Every event, with the fields of its `data` beside `sessionID`."""

from typing import Any, Literal, NotRequired, TypedDict, get_args

from noircode.protocol.ids import new_id, now_ms

# Stored, numbered and replayed. "step" stands for `assistantMessageID`.
DurableType = Literal[
    "session.created",  # projectID, project, location, agent, model?, title?, parentID?, permissions?
    "session.renamed",  # title
    "session.deleted",
    "session.forked",  # parentID, boundary
    "session.agent.selected",  # agent
    "session.model.selected",  # model
    "session.permissions",  # permissions
    "session.metadata.updated",  # metadata, merged key by key; with `fault` it is a notice that could not be stored
    "session.inbox.enqueued",  # inboxID, item
    "session.inbox.delivered",  # inboxID
    "session.inbox.cancelled",  # inboxID
    "session.execution.started",  # inboxID
    "session.execution.succeeded",  # inboxID
    "session.execution.failed",  # inboxID, error
    "session.execution.interrupted",  # inboxID, reason
    "session.instructions.updated",  # text, delta, base
    "session.synthetic",  # text, description?
    "session.skill.activated",  # id, name, text
    "session.step.started",  # step, agent, model, started
    "session.step.streamed",  # step, finish, tokens, cost
    "session.step.ended",  # step, finish, tokens, cost
    "session.step.failed",  # step, error, discarded (the step is taken again)
    "session.text.started",  # step, ordinal
    "session.text.ended",  # step, ordinal, text, native?
    "session.reasoning.started",  # step, ordinal
    "session.reasoning.ended",  # step, ordinal, text, native?
    "session.tool.input.started",  # step, id, name
    "session.tool.input.ended",  # step, id, text
    "session.tool.called",  # step, id, name, input, executed, native?
    "session.tool.success",  # step, id, content, metadata, executed
    "session.tool.failed",  # step, id, error, metadata, executed
    "session.shell.started",  # shell: {id, command, cwd, status, metadata: {messageID? | callID?}, …}
    "session.shell.ended",  # shell, output: {output, cursor, size, truncated}
    "session.usage.recorded",  # source (step, title, compaction, subagent), model, tokens, cost
    "session.retry.scheduled",  # step, attempt, at, error
    "session.compaction.started",  # reason
    "session.compaction.ended",  # reason, text, keepFrom?, request?, context
    "session.compaction.failed",  # reason, error
    "session.revert.staged",  # revert
    "session.revert.cleared",
    "session.revert.committed",  # to: the first message dropped, or null if all stay
    "permission.asked",  # a PermissionRequest
    "permission.replied",  # requestID, reply
    "form.created",  # form
    "form.replied",  # id, answer
    "form.cancelled",  # id
]

# Never stored. A delta with `reset` holds all the text so far, for a client that joins late.
PassingType = Literal[
    "server.connected",
    "session.text.delta",  # step, ordinal, delta
    "session.reasoning.delta",  # step, ordinal, delta
    "session.tool.input.delta",  # step, id, delta
    "session.tool.progress",  # step (or a shell message), id, metadata
    "session.compaction.delta",  # text
    "shell.exited",  # id, status, exit?: a background job has ended, perhaps between turns
]

EventType = DurableType | PassingType
PASSING = frozenset(get_args(PassingType))
TURN_ENDINGS = frozenset(f"session.execution.{end}" for end in ("succeeded", "failed", "interrupted"))


class Event(TypedDict):
    id: str
    created: int
    type: EventType
    data: dict[str, Any]
    durable: NotRequired[dict[str, Any]]  # {aggregateID, seq, version}


def new_event(type: EventType, session_id: str, /, **data: Any) -> Event:
    return {"id": new_id("evt"), "created": now_ms(), "type": type, "data": {"sessionID": session_id, **data}}


def delta_field(type: str) -> str:
    """The field of a delta event that holds its text."""
    return "text" if type == "session.compaction.delta" else "delta"
