"""Saved rules, why a call is decided as it is, and leaving plan mode."""

from functools import partial

from noircode.client.errors import ClientError
from noircode.client.figures import age
from noircode.config.paths import project_id, project_root
from noircode.protocol.text import spelled_out
from noircode.tui.commands import command, panel
from noircode.tui.interface import Interface
from noircode.tui.options import Option
from noircode.tui.render.lines import Line, hints, row
lazy from noircode.tui.render.policy import explanation_lines

_ACTIONS = ("read", "grep", "glob", "edit", "write", "patch", "shell", "web", "skill", "subagent", "todo", "question")


@command("permissions", "List and remove the rules that Always saved", aliases=("rules",))
async def permissions(ui: Interface, _: str) -> None:
    query = {"projectID": project_id(project_root(ui.conversation.directory))}
    while rules := await ui.api("GET", "/api/permission/saved", query=query):
        options = [Option(r, spelled_out(r["resource"]), r["action"], age(r["time"]["created"])) for r in rules]
        if not (rule := await ui.pick("Always allowed here; choose one to remove it", options)):
            return
        if await ui.confirm(f"Ask again for {spelled_out(rule['resource'])}?", "Remove the rule"):
            await ui.api("DELETE", f"/api/permission/saved/{rule['id']}")
    ui.notify("No rules are saved for this project. Answering a request with Always saves one.")


@command("why", "Explain which rule decides a command or call", argument="[[TOOL] COMMAND|PATH]")
async def why(ui: Interface, call: str) -> None:
    """Nothing runs. With no argument, it explains the request that is waiting."""
    action, _, resource = call.partition(" ")
    session = ui.conversation.id
    if not call and (request := ui.request):
        action, session = request["action"], request["sessionID"]
        resource = request.get("metadata", {}).get("command") or request["resources"][0]
    elif not call:
        raise ClientError("Name a command or a call, as in /why git push, or /why edit .env")
    elif action.partition(".")[0] not in _ACTIONS and (resource or "_" not in action):  # A lone a_b is a server's tool.
        action, resource = "shell", call
    where = {"sessionID": session} if session else {"agent": ui.agent}
    body = {"action": action, "resource": resource.strip() or "*", **where}
    await ui.page("Why", partial(explanation_lines, await ui.api("POST", "/api/permission/explain", body)))


@command("build", "Hand the plan over to the build agent", argument="[REMARKS]", sends=True)
async def build(ui: Interface, remarks: str, typed: str | None = None) -> None:
    if ui.conversation.running:
        raise ClientError("The turn is still running. Let it finish, or stop it, then /build.")
    if not _has_plan(ui):
        raise ClientError("There is no plan to build. Switch with /agent plan, and ask for one.")
    await ui.send("/agent build")
    await ui.send(f"Carry out the plan. {remarks}", typed=f"Carry out the plan. {typed or remarks}")


@panel
def handover(ui: Interface, width: int) -> list[Line]:
    if ui.agent != "plan" or ui.conversation.running or not _has_plan(ui):
        return []
    return [
        row([("◇ ", "type"), ("Planning: nothing is changed", "faint")], width, hints(("/build", "to carry it out")))
    ]


def _has_plan(ui: Interface) -> bool:
    messages = ui.conversation.transcript.messages
    earlier = (messages[number] for number in reversed(range(ui.conversation.visible_count())))
    return next((message["agent"] == "plan" for message in earlier if message["type"] == "assistant"), False)
