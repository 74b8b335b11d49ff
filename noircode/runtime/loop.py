"""The model loop. It reads the transcript and does the next thing, so recovery is this same loop."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from noircode.protocol.messages import AssistantMessage, Failure, Message
from noircode.protocol.transcript import calls_of, text_of
from noircode.runtime.assistant import Assistant
from noircode.runtime.call_ids import CallIds
from noircode.runtime.calls import settle_calls
from noircode.runtime.errors import TurnFailed
from noircode.runtime.step import abandon_compaction, discard_step, end_step, open_step, take_step
from noircode.runtime.turn import Turn

MAX_CONTINUATIONS = 3
RESTARTED: Failure = {"type": "restarted", "message": "The server stopped in the middle of this."}


async def run_loop(turn: Turn, assistant: Assistant) -> str:
    """Work until the model answers without calling a tool, and return the answer."""
    abandon_compaction(turn, RESTARTED)
    if (step := open_step(turn)) and "finish" not in step:
        discard_step(turn, step["id"], RESTARTED)
    ids = CallIds(turn.messages)
    while True:
        if step := open_step(turn):
            await settle_calls(turn, assistant, step)
            end_step(turn, step)
            _continue_if_cut_off(turn, step)
        await turn.journal.catch_up()
        await turn.take_steering(assistant.heed)
        if answer := _answer(turn):
            if answer["finish"] == "content-filter":
                raise TurnFailed("The provider's content filter stopped the reply.", "provider.content-filter")
            if not _nudge_if_silent(turn):
                return last_words(turn.messages)
        _check_limits(turn)
        turn.journal.commit_meanwhile()  # The results are stored while the model is being asked.
        await take_step(turn, assistant, ids)


def _answer(turn: Turn) -> AssistantMessage | None:
    last = turn.messages[-1]
    if last["type"] == "assistant" and "error" not in last and not calls_of(last):
        return last
    return None


def last_words(messages: Sequence[Message]) -> str:
    """What the model last said in a turn, whole even if its output limit cut it into several steps."""
    spoken = [step for step in steps_since_prompt(messages) if text_of(step).strip()]
    pieces = [*spoken[:1], *takewhile(lambda step: step["finish"] == "length", spoken[1:])]
    return "".join(map(text_of, reversed(pieces)))


def steps_since_prompt(messages: Sequence[Message]) -> Iterator[AssistantMessage]:
    """Newest first."""
    since_prompt = takewhile(lambda message: message["type"] != "user", reversed(messages))
    return (message for message in since_prompt if message["type"] == "assistant" and "error" not in message)


def _nudge_if_silent(turn: Turn) -> bool:
    """A model may have nothing to add to its calls, but one that has neither spoken nor acted is asked once more."""
    if any(calls_of(step) or text_of(step).strip() for step in steps_since_prompt(turn.messages)):
        return False
    if len(list(steps_since_prompt(turn.messages))) > 1:
        raise TurnFailed("The model gave an empty reply twice. Try again, or switch models.", "provider.empty")
    turn.emit("session.synthetic", text="Your reply was empty. Answer the user, or call a tool.")
    return True


def _continue_if_cut_off(turn: Turn, step: AssistantMessage) -> None:
    cut_off = step["finish"] == "length"
    turn.progress["cut_off"] = turn.progress.get("cut_off", 0) + 1 if cut_off else 0
    if cut_off and not calls_of(step):
        note = "Your reply reached its length limit. Continue exactly where it stopped."
        turn.emit("session.synthetic", text=note, description="The reply reached its length limit; continuing.")


def _check_limits(turn: Turn) -> None:
    if turn.progress.get("cut_off", 0) > MAX_CONTINUATIONS:
        message = "The model's replies keep reaching its output limit. Raise the model's `output`, or ask for less."
        raise TurnFailed(message, "limit.output")
    if turn.progress.get("steps", 0) >= turn.limits.max_steps:
        steps = f"{turn.limits.max_steps} step{'s' * (turn.limits.max_steps > 1)}"
        message = f"The turn reached its limit of {steps} (max_steps). Prompt again to go on."
        raise TurnFailed(message, "limit.steps")
