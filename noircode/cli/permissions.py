"""`noircode permissions`"""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noircode.cli import options
from noircode.cli.commands import new_app
from noircode.client.api import Client, api_path
from noircode.protocol.text import printable
lazy from noircode.config.paths import project_id, project_root

app = new_app()


@app.callback()
def permissions() -> None:
    """Manage the rules that `always` saved, and see which rule decides a call."""


@app.command("list")
def list_rules(
    everywhere: Annotated[bool, Option("-a", "--all", help="Of every project, not only this one.")] = False,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """List the rules saved for this project."""
    project = None if everywhere else project_id(project_root(Path.cwd()))
    rules = Client().get("/api/permission/saved", {"projectID": project})
    if as_json:
        print(json.dumps(rules))
        return
    for rule in rules:
        where = f"  in {rule['project']}" if everywhere else ""
        print(printable(f"{rule['id']}  {rule['action']}: {rule['resource']}{where}"))
    if not rules:
        print("No rules are saved. Answering a prompt with `always` saves one.")


@app.command()
def remove(ids: Annotated[list[str], Argument(metavar="ID...")]) -> None:
    """Remove saved rules, so that those calls ask again."""
    for id in ids:
        Client().call("DELETE", api_path("permission", "saved", id))
        print(f"Removed {id}.")


@app.command(context_settings={"allow_interspersed_args": False})
def explain(
    action: Annotated[str, Argument(help="read, edit, shell, shell.network, shell.full, web or a tool's name.")],
    resource: Annotated[list[str] | None, Argument(help="The path, command or host.")] = None,
    agent: options.Agent = None,
    session: Annotated[str | None, Option("-s", "--session", metavar="ID", help="With this session's rules.")] = None,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """Say how a call would be decided here, and why. Nothing runs."""
    client = Client(Path.cwd())
    question = {"action": action, "resource": " ".join(resource or "*"), "agent": agent, "sessionID": session}
    explanation = client.call("POST", "/api/permission/explain", question, client.location)
    if as_json:
        print(json.dumps(explanation))
        return
    print(explanation["effect"])
    for part in explanation["parts"]:
        notes = [part["reason"]]
        if part["effect"] == "ask" and not part["auto"]:
            notes.append("--auto does not answer this")
        if part["save"]:
            notes.append(f"`always` saves `{part['save']}`")
        print(printable(f"  {part['effect']:5}  {part['action']}: {part['resource']}\n         {'; '.join(notes)}"))
