"""Notice a model that keeps making the same failing call."""

from itertools import takewhile

from noircode.protocol.messages import AssistantMessage, ToolBlock
from noircode.protocol.transcript import calls_of
from noircode.runtime.errors import TurnFailed
from noircode.runtime.loop import steps_since_prompt
from noircode.runtime.turn import Turn

WARN_AT, STOP_AT = 3, 6


def check_repeats(turn: Turn) -> None:
    failures = map(_failures, steps_since_prompt(turn.messages))
    latest = next(failures, None)
    if not latest:
        return
    times, name = 1 + sum(1 for _ in takewhile(latest.__eq__, failures)), latest[0][0]
    if times >= STOP_AT:
        message = f"The model made the same failing {name} call {times} times. Give it a hint, or try another model."
        raise TurnFailed(message, "limit.repeats")
    if times == WARN_AT and turn.messages[-1]["type"] == "assistant":
        note = f"That {name} call has failed {times} times in the same way. Try something else, or say what blocks you."
        turn.emit("session.synthetic", text=note, description=f"The same {name} call failed {times} times.")


def _failures(step: AssistantMessage) -> list[tuple[str, object]]:
    """The step's calls, if every one of them failed."""
    calls = calls_of(step)
    return [(call["name"], call["state"]["input"]) for call in calls] if all(map(_failed, calls)) else []


def _failed(call: ToolBlock) -> bool:
    return "error" in call["state"] or bool(call["state"].get("metadata", {}).get("exit"))
