"""Start, find, rename, fork and delete sessions."""

from pathlib import Path
from typing import TYPE_CHECKING

from noircode.client.api import session_path
from noircode.client.errors import ClientError
from noircode.client.figures import age
from noircode.client.place import short_path
from noircode.config.paths import project_root
from noircode.tui.commands import command, on
from noircode.tui.interface import Interface
from noircode.tui.options import Option

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Session

LISTED = 200
_ACTIONS = {"ctrl+r": "rename", "ctrl+f": "fork", "ctrl+d": "delete"}


@command("new", "Start a new session", keys=("ctrl+n",), aliases=("clear",))
async def new(ui: Interface, _: str) -> None:
    await ui.open(None)


@command(
    "sessions", "Open, rename, fork or delete a session", keys=("ctrl+s",), argument="[SEARCH]", aliases=("resume",)
)
async def sessions(ui: Interface, query: str) -> None:
    async def search(words: str) -> list[Option[Session]]:
        """This project's, and those of every project once there is something to search for."""
        project = None if words else project_root(ui.conversation.directory)
        asked = {"project": project, "parentID": "null", "search": words.strip(), "limit": LISTED}
        return [_option(ui, session) for session in await ui.api("GET", "/api/session", query=asked)]

    while chosen := await ui.choose("Sessions", search, _ACTIONS, query):
        session, action = chosen
        if action == "rename":
            await _rename(ui, session, "")
        elif action == "delete":
            await _delete(ui, session)
        else:
            return await (_fork(ui, session) if action else ui.open(session["id"]))
    return None


@command("rename", "Rename this session", argument="[TITLE]")
async def rename(ui: Interface, title: str) -> None:
    await _rename(ui, _current(ui), title)


@command("fork", "Go on in a copy of this session")
async def fork(ui: Interface, _: str) -> None:
    await _fork(ui, _current(ui))


@on("session.deleted")
async def deleted(ui: Interface, data: Json) -> None:
    if data["sessionID"] == ui.conversation.id:
        await ui.open(None)
        ui.notify("The session was deleted.")


def _current(ui: Interface) -> Session:
    if not ui.conversation.id:
        raise ClientError("There is no session yet. Send a prompt first.")
    return ui.conversation.session


def _option(ui: Interface, session: Session) -> Option[Session]:
    directory = Path(session["location"]["directory"])
    note, role = age(session["time"]["updated"]), "faint"
    if session["status"] == "running":
        note, role = ("◆ needs you", "accent") if session["waiting"] else ("● running", "good")
    elsewhere = short_path(directory) if directory != ui.conversation.directory else ""
    return Option(session, session.get("title", "Untitled"), elsewhere, note, role, session["id"] == ui.conversation.id)


async def _rename(ui: Interface, session: Session, title: str | None) -> None:
    if title := title or await ui.ask("Rename", session.get("title", "")):
        await ui.api("PATCH", session_path(session["id"]), {"title": title})


async def _fork(ui: Interface, session: Session) -> None:
    await ui.open((await ui.api("POST", session_path(session["id"], "fork"), {}))["id"])
    ui.notify("This is the copy. The original keeps its messages; the two share their files.")


async def _delete(ui: Interface, session: Session) -> None:
    if await ui.confirm(f"Delete “{session.get('title', 'Untitled')}” for good?", "Delete"):
        await ui.api("DELETE", session_path(session["id"]))
