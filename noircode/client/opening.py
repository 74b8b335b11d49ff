"""All that an interface needs for its first screen, fetched while it is still loading."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from noircode.client.api import Client, session_path
from noircode.client.errors import ClientError
from noircode.client.place import Place, describe_place
from noircode.client.sessions import Choice, existing_session
from noircode.protocol.models import parse_model

if TYPE_CHECKING:
    from noircode.protocol.sessions import SessionState

PAGE = 60


class Opening(NamedTuple):
    place: Place
    state: SessionState | None


def fetch_opening(client: Client, choice: Choice) -> Opening:
    if session := existing_session(client, choice):
        return open_session(client, session["id"])
    place = describe_place(client)
    if choice.model:
        try:
            parse_model(choice.model)
        except ValueError as error:
            raise ClientError(str(error)) from None
    if choice.agent and choice.agent not in (names := [a["id"] for a in client.get("/api/agent", client.location)]):
        raise ClientError(f"There is no agent {choice.agent!r}. Choose one of: {', '.join(names)}.")
    return Opening(place, None)


def open_session(client: Client, session_id: str) -> Opening:
    state = load_state(client, session_id)
    return Opening(describe_place(client, state["session"]["location"]["directory"]), state)


def load_state(client: Client, session_id: str) -> SessionState:
    state: SessionState = client.get(session_path(session_id, "state"), {"limit": PAGE})
    return state
