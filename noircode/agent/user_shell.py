"""Run a command that the user typed after `!`. It is theirs, so nothing asks and nothing confines it."""

from noircode.runtime.errors import TurnFailed
from noircode.runtime.tool import ToolContext
from noircode.runtime.turn import Turn
from noircode.tools.scope import Scope
from noircode.tools.shell import MAX_TIMEOUT

CUT_OFF = "The server stopped while this command was running, so its outcome is unknown. It was not run again."


async def run_user_shell(turn: Turn, scope: Scope) -> None:
    id, command = turn.item["id"], turn.item["payload"]["command"]
    if turn.progress.get("shell"):
        message = turn.transcript.by_id.get(id)
        if message and "completed" in message["time"]:
            return
        raise TurnFailed(CUT_OFF, "unknown")
    turn.progress["shell"] = "started"
    await turn.commit(lambda changes: turn.store.commit(changes, turn.job))
    context = ToolContext(turn, id, id, scope)
    async with scope.shells.run(context, command, scope.location, "full", {"messageID": id}) as job:
        await job.finish(MAX_TIMEOUT, context.progress)
