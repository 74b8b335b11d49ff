"""All that an interface needs for its first screen, fetched while it is still loading."""

from typing import TYPE_CHECKING, NamedTuple

from noircode.client.api import Client, session_path
from noircode.client.errors import ClientError
from noircode.client.place import Place, describe_place
from noircode.client.sessions import Choice, existing_session, selections

if TYPE_CHECKING:
    from noircode.protocol.sessions import SessionState

PAGE = 60
NOTHING_TO_CONTINUE = "This folder has no session to continue, so this is a new one. /sessions searches them all."


class Opening(NamedTuple):
    place: Place
    state: SessionState | None


def fetch_opening(client: Client, choice: Choice) -> Opening:
    if session := existing_session(client, choice):
        return open_session(client, session["id"])
    place = describe_place(client)
    selections(choice)  # so that a malformed model is refused now
    if choice.resume:
        place = place._replace(warnings=(*place.warnings, NOTHING_TO_CONTINUE))
    if choice.agent and choice.agent not in (names := [a["id"] for a in client.get("/api/agent", client.location)]):
        raise ClientError(f"There is no agent {choice.agent!r}. Choose one of: {', '.join(names)}.")
    return Opening(place, None)


def open_session(client: Client, session_id: str) -> Opening:
    state = load_state(client, session_id)
    return Opening(describe_place(client, state["session"]["location"]["directory"]), state)


def load_state(client: Client, session_id: str) -> SessionState:
    state: SessionState = client.get(session_path(session_id, "state"), {"limit": PAGE})
    return state
