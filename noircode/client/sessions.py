"""Choose the session that a command's flags mean."""

from typing import TYPE_CHECKING, NamedTuple

from noircode.client.api import Client, session_path
from noircode.client.errors import ClientError
from noircode.protocol.ids import new_id
from noircode.protocol.models import parse_model

if TYPE_CHECKING:
    from noircode.protocol.messages import Json
    from noircode.protocol.sessions import Session


class Choice(NamedTuple):
    """The flags that every front end shares."""

    resume: bool = False
    session: str | None = None
    model: str | None = None
    agent: str | None = None
    auto: bool = False


def selections(choice: Choice) -> Json:
    try:
        chosen = {"agent": choice.agent, "model": choice.model and parse_model(choice.model)}
    except ValueError as error:
        raise ClientError(str(error)) from None
    return {key: value for key, value in chosen.items() if value}


def create_session(client: Client, choice: Choice) -> Session:
    body = {"id": new_id("ses"), "location": {"directory": str(client.directory)}, **selections(choice)}
    session: Session = client.post("/api/session", body)
    return session


def existing_session(client: Client, choice: Choice) -> Session | None:
    """The one named by `--session` or `--continue`, switched to the chosen agent and model."""
    sessions: list[Session] = []
    if choice.session == "":
        raise ClientError("The session id is empty. `noircode session list` shows the ids.")
    if choice.session:
        sessions = [client.get(session_path(choice.session))]
    elif choice.resume:
        sessions = client.get("/api/session", {"directory": client.directory, "parentID": "null", "limit": 1})
    for session in sessions:
        for key, value in selections(choice).items():
            client.post(session_path(session["id"], key), {key: value})
            session = client.get(session_path(session["id"]))
        return session
    return None
