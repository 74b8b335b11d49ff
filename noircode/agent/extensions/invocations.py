"""Carry out what a slash command asks for beside its text: its skill and its shell snippets.

This happens inside the turn, so that both meet the same rules, approvals and sandbox as the model's calls.
"""

from collections.abc import Mapping
from functools import partial
from itertools import takewhile

from noircode.protocol.messages import Json
from noircode.protocol.text import clip
from noircode.runtime.assistant import Assistant
from noircode.runtime.errors import ToolError, TurnFailed
from noircode.runtime.tool import ToolContext
from noircode.runtime.turn import Turn
from noircode.tools.scope import Context, Scope
from noircode.tools.shell import shell
from noircode.tools.skill import Skill, activate


async def carry_out_commands(turn: Turn, assistant: Assistant[Scope], skills: Mapping[str, Skill]) -> None:
    """For the prompts that no model step has seen yet."""
    unseen = takewhile(lambda message: message["type"] not in ("assistant", "idle"), reversed(turn.messages))
    for message in reversed(list(unseen)):
        done = turn.progress.get("commands", [])
        command = message["type"] == "user" and message.get("metadata", {}).get("command")
        if command and message["id"] not in done:
            await _carry_out(command, message["id"], turn, assistant, skills)
            turn.progress["commands"] = [*done, message["id"]]


async def _carry_out(
    command: Json, id: str, turn: Turn, assistant: Assistant[Scope], skills: Mapping[str, Skill]
) -> None:
    def context(part: object) -> Context:
        return ToolContext(turn, "", f"{id}.{part}", assistant.deps)

    if skill := skills.get(command.get("skill", "")):
        try:
            assistant.deps.guard.permit(context("skill"), "skill", skill.id)
        except ToolError as error:
            raise TurnFailed(str(error), error.failure["type"]) from None
    snippets = command.get("snippets", [])
    outputs = [f"$ {text}\n{await _run(text, assistant, context(index))}" for index, text in enumerate(snippets)]
    if skill:
        activate(skill, context("skill"))
    if outputs:
        description = f"/{command['name']}: added the output of {', '.join(snippets)}"
        turn.emit("session.synthetic", text="\n\n".join(outputs), description=description)


async def _run(snippet: str, assistant: Assistant[Scope], context: Context) -> str:
    turn = context.turn

    async def run(input: object) -> str:
        result = await assistant.invoke(shell, input, context)
        return clip(assistant.redact(result.text, context), turn.limits.tool_result_bytes)

    try:
        input = await shell.admit({"command": snippet}, context)
        output: str = await turn.run(context.call_id, partial(run, input), retry="never")
    except ToolError as error:
        return f"It was not run. {assistant.redact(str(error), context)}"
    return output
