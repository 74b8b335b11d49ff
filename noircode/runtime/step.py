"""The life of one model step: ask, end, or give up."""

from noircode.protocol.ids import new_id, now_ms
from noircode.protocol.messages import AssistantMessage, Failure
from noircode.protocol.transcript import calls_of
from noircode.runtime.assistant import Assistant
from noircode.runtime.call_ids import CallIds
from noircode.runtime.history import project
from noircode.runtime.model import ModelError, ModelRequest
from noircode.runtime.reply import Reply
from noircode.runtime.retries import with_retries
from noircode.runtime.turn import Turn


def open_step(turn: Turn) -> AssistantMessage | None:
    step = next((message for message in reversed(turn.messages) if message["type"] == "assistant"), None)
    return step if step and "completed" not in step["time"] else None


async def take_step(turn: Turn, assistant: Assistant, ids: CallIds) -> None:
    """Get one whole reply. Its calls are left open."""
    plan = await assistant.prepare()
    system, history = project(plan.context)
    tools = [tool.spec for tool in assistant.tools.values()]
    request = ModelRequest(system, history, tools, turn.conversation, plan.max_output)
    id = new_id("msg")
    step = {"assistantMessageID": id}
    turn.emit("session.step.started", **step, agent=plan.agent, model=plan.model.info.ref, started=now_ms())
    try:
        await with_retries(turn, lambda: Reply(turn, id, ids).receive(plan.model, request), step)
    except ModelError as error:
        if error.kind != "overflow":
            raise
        discard_step(turn, id, error.failure)
        if not await assistant.shrink(error):
            raise


def discard_step(turn: Turn, message_id: str, cause: Failure) -> None:
    turn.emit("session.step.failed", assistantMessageID=message_id, error=cause, discarded=True)


def end_step(turn: Turn, step: AssistantMessage) -> None:
    totals = {"tokens": step["tokens"], "cost": step["cost"]}
    turn.emit("session.step.ended", assistantMessageID=step["id"], finish=step["finish"], **totals)
    turn.emit("session.usage.recorded", source="step", model=step["model"], **totals)
    turn.progress["steps"] = turn.progress.get("steps", 0) + 1
    turn.progress["forgiven"] = turn.job.attempts - 1


def abandon_open_work(turn: Turn, cause: Failure) -> None:
    """Leave a valid transcript behind a turn that stops early: every call answered, nothing running."""
    turn.journal.seal()
    if step := open_step(turn):
        if "finish" in step:
            _abandon_calls(turn, step, cause)
            end_step(turn, step)
        else:
            _abandon_reply(turn, step, cause)
    abandon_compaction(turn, cause)
    _abandon_shell(turn, cause)


def abandon_compaction(turn: Turn, cause: Failure) -> None:
    last = turn.messages[-1] if turn.messages else None
    if last and last["type"] == "compaction" and last["status"] == "running":
        turn.emit("session.compaction.failed", reason=last["reason"], error=cause)


def _abandon_shell(turn: Turn, cause: Failure) -> None:
    message = turn.transcript.by_id.get(turn.item["id"])
    if message and message["type"] == "shell" and message["status"] == "running":
        shell = {"id": message["shellID"], "command": message["command"], "status": "killed"}
        output = {"output": cause["message"], "cursor": 0, "size": 0, "truncated": False}
        turn.emit("session.shell.ended", shell={**shell, "metadata": {"messageID": message["id"]}}, output=output)


def _abandon_calls(turn: Turn, step: AssistantMessage, cause: Failure) -> None:
    for call in calls_of(step):
        if call["state"]["status"] == "running":
            metadata = call["state"].get("metadata", {})
            output = f" Its output so far:\n{metadata['output']}" if metadata.get("output") else ""
            error = {
                "type": cause["type"],
                "message": f"{cause['message']} This call did not finish.{output}",
            }
            target = {"assistantMessageID": step["id"], "id": call["id"]}
            turn.emit("session.tool.failed", **target, error=error, metadata=metadata, executed=False)


def _abandon_reply(turn: Turn, step: AssistantMessage, cause: Failure) -> None:
    """What was said so far stays on show, though the model never sees it again."""
    for ordinal, block in enumerate(step["content"]):
        if block["type"] != "tool":
            target = {"assistantMessageID": step["id"], "ordinal": ordinal, "text": block["text"]}
            turn.emit("session.text.ended" if block["type"] == "text" else "session.reasoning.ended", **target)
    turn.emit("session.step.failed", assistantMessageID=step["id"], error=cause, discarded=False)
