"""The server itself, and its event stream."""

import os
from typing import NotRequired, TypedDict

from sse_starlette import EventSourceResponse
from starlette.requests import Request

from noircode import __version__
from noircode.agent.errors import Conflict, Invalid
from noircode.protocol.messages import Json
from noircode.server.fields import MessageId
from noircode.server.routing import Routes, folder
from noircode.server.state import App
lazy from noircode.server.app import all_endpoints
lazy from noircode.server.openapi import describe

routes = Routes()
STALLED_SECONDS = 30


class ServerInfo(TypedDict):
    version: str
    pid: int
    urls: list[str]
    busy: bool


@routes.get("/api/info", bare=True)
async def info(app: App) -> ServerInfo:
    return {"version": __version__, "pid": os.getpid(), "urls": [app.identity.url], "busy": app.engine.busy}


@routes.get("/openapi.json", bare=True)
async def openapi() -> Json:
    return describe(all_endpoints())


@routes.post("/api/service/retire")
async def retire(app: App) -> None:
    """Stop, to make way for a newer version, unless a turn is running."""
    if app.engine.busy:
        raise Conflict("A turn is running.")
    app.stop_requested.set()


class EnvironmentBody(TypedDict):
    directory: str
    variables: dict[str, str]
    sessionID: NotRequired[str]
    promptID: NotRequired[MessageId]  # an unattended prompt that this client sent


@routes.put("/api/environment")
async def put_environment(app: App, body: EnvironmentBody) -> None:
    """Tell the server a client's environment, which is kept in memory only. Send it again after a restart."""
    app.coder.environments.remember(body["variables"], str(folder(body["directory"])))
    if session := await app.sessions.find(body.get("sessionID", "")):
        await app.sessions.attach(session, body["variables"], *filter(None, [body.get("promptID")]))


class EventQuery(TypedDict, total=False):
    sessionID: str
    owner: str


@routes.get("/api/event")
async def events(app: App, request: Request, query: EventQuery) -> EventSourceResponse:
    """Server-sent events. `Last-Event-ID` replays what was missed.

    `sessionID` narrows them to a session and its children. `owner` names a prompt of that
    session to interrupt if this connection is lost.
    """
    last = request.headers.get("last-event-id") or None
    if last and not (last.isascii() and last.isdigit() and len(last) < 19):
        raise Invalid("Last-Event-ID must be the id of an event from this stream.")

    async def hung_up(_: object) -> None:
        if "owner" in query and "sessionID" in query and not app.stop_requested.is_set():
            await app.sessions.abandon(query["sessionID"], query["owner"])

    return EventSourceResponse(
        app.hub.follow(query.get("sessionID"), int(last) if last else None),
        sep="\n",
        send_timeout=STALLED_SECONDS,
        client_close_handler_callable=hung_up,
    )
