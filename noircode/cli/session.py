"""`noircode session`"""

import json
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noircode.cli.commands import new_app
from noircode.client.api import Client, session_path
from noircode.protocol.text import printable

app = new_app()


@app.callback()
def session() -> None:
    """List, export and delete sessions."""


@app.command("list")
def list_sessions(
    everywhere: Annotated[bool, Option("-a", "--all", help="Of every project, not only this one.")] = False,
    limit: Annotated[int, Option("-n", "--limit", min=1, max=10_000)] = 50,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """List this project's sessions, newest first."""
    from noircode.config.paths import project_root

    project = None if everywhere else project_root(Path.cwd())
    sessions = Client().get("/api/session", {"project": project, "parentID": "null", "limit": limit})
    if as_json:
        print(json.dumps(sessions))
        return
    for found in sessions:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(found["time"]["updated"] / 1000))
        state = "waiting" if found["waiting"] else found["status"]
        print(printable(f"{found['id']}  {when}  {state:7}  {found.get('title', 'Untitled')}"))


@app.command()
def delete(ids: Annotated[list[str], Argument(metavar="ID...")]) -> None:
    """Delete sessions for good."""
    for id in ids:
        Client().call("DELETE", session_path(id))
        print(f"Deleted {id}.")
