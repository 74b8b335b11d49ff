"""Read a session's transcript."""

from typing import Any, Literal, TypedDict

from noircode.agent.errors import NotFound
from noircode.protocol.messages import Message
from noircode.protocol.sessions import Session, SessionState
from noircode.server.fields import MessageId, PageSize
from noircode.server.routing import Page, Routes
from noircode.server.state import App

routes = Routes()


class MessageQuery(TypedDict, total=False):
    limit: PageSize
    order: Literal["asc", "desc"]
    cursor: MessageId


@routes.get("/api/session/{sessionID}/message")
async def list_messages(app: App, session: Session, query: MessageQuery) -> Page[Message]:
    """Oldest first, unless `order=desc`. The cursor is the id of the last message already seen."""
    limit, cursor = query.get("limit", 1000), query.get("cursor")
    found: list[Message] = []
    if query.get("order") == "desc":
        found += reversed(await app.store.load_messages(session["id"], limit + 1, cursor))
    else:
        async for message in app.catalog.messages(session["id"], cursor):
            found.append(message)
            if len(found) > limit:
                break
    return Page(found[:limit], {"next": found[limit - 1]["id"] if len(found) > limit else None})


@routes.get("/api/session/{sessionID}/message/{messageID}")
async def get_message(app: App, session: Session, messageID: str) -> Message:
    if message := await app.catalog.message(session["id"], messageID):
        return message
    raise NotFound(f"This session has no message {messageID}.")


class StateQuery(TypedDict, total=False):
    limit: PageSize


@routes.get("/api/session/{sessionID}/state")
async def state(app: App, sessionID: str, query: StateQuery) -> SessionState:
    """All that an interface shows, as of one event. Pass `eventID` as `Last-Event-ID` to follow on."""
    limit = query.get("limit", 100)
    async with app.hub.log.lock:
        session = await app.sessions.get(sessionID)
        messages = await app.store.load_messages(sessionID, limit + 1)
        inbox: list[Any] = [job.payload for job in await app.sessions.inbox(sessionID)]
        requests: list[Any] = await app.sessions.pending_requests(sessionID)
        return {
            "session": session,
            "messages": messages[-limit:],
            "earlier": len(messages) > limit,
            "inbox": inbox,
            "permissions": [approval.request for approval in requests if approval.kind == "permission"],
            "forms": [approval.request for approval in requests if approval.kind == "form"],
            "eventID": str(app.hub.log.last),
        }
