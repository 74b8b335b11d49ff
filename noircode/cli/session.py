"""`noircode session`"""

import json
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from noircode.cli import fail
from noircode.cli.commands import new_app
from noircode.cli.options import session_ids
from noircode.client.api import Client, session_path
from noircode.client.sessions import Choice, existing_session
from noircode.config.paths import project_root
from noircode.protocol.text import printable

app = new_app()


@app.callback()
def session() -> None:
    """List, search, export, import and delete sessions."""


@app.command("list")
def list_sessions(
    everywhere: Annotated[bool, Option("-a", "--all", help="Of every project, not only this one.")] = False,
    limit: Annotated[int, Option("-n", "--limit", min=1, max=10_000)] = 50,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """List this project's sessions, newest first."""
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
def delete(ids: Annotated[list[str], Argument(metavar="ID...", autocompletion=session_ids)]) -> None:
    """Delete sessions for good."""
    for id in ids:
        Client().call("DELETE", session_path(id))
        print(f"Deleted {id}.")


@app.command()
def search(words: list[str], limit: Annotated[int, Option("-n", "--limit", min=1, max=10_000)] = 30) -> None:
    """Find the sessions that have a message with all these words."""
    hits = Client().get("/api/search", {"query": " ".join(words), "limit": limit})
    for hit in hits:
        print(printable(f"{hit['sessionID']}  {hit['session'].get('title', 'Untitled')}\n    {hit['snippet']}"))
    if not hits:
        fail("No session has all of those words.")


@app.command()
def export(
    id: Annotated[str | None, Argument(help="By default, this folder's latest session.")] = None,
    format: Annotated[Literal["json", "markdown"], Option(help="json can be imported again.")] = "json",
) -> None:
    """Print a session's whole transcript."""
    client = Client(Path.cwd())
    found = existing_session(client, Choice(resume=True, session=id))
    if found is None:
        fail("There is no session in this folder. `noircode session list --all` shows the others.", 2)
    document = client.get(session_path(found["id"], "export"), {"format": format})
    print(printable(document).rstrip() if format == "markdown" else json.dumps(document, indent=2))


@app.command("import")
def import_session(file: Annotated[Path, Argument(exists=True, dir_okay=False)]) -> None:
    """Make a session in this folder from a JSON export."""
    try:
        document = json.loads(file.read_bytes())
        body = {"info": document["info"], "messages": document["messages"]}
    except ValueError, KeyError, TypeError:
        fail(f"{file} is not a JSON export. Make one with `noircode session export`.", 2)
    client = Client(Path.cwd())
    print(client.post("/api/session/import", {**body, "location": {"directory": str(client.directory)}})["id"])
