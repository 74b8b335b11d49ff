"""Search, export and import sessions."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.transfer import as_markdown, check_importable, finished
from noircode.protocol.messages import Json, Message
from noircode.protocol.sessions import Location, Session
from noircode.protocol.summary import as_title
from noircode.server.fields import PageSize
from noircode.server.routing import Routes, folder
from noircode.server.state import App
from noircode.store.search import Hit

routes = Routes()


class SearchQuery(TypedDict):
    query: Annotated[str, Field(max_length=1000)]
    sessionID: NotRequired[str]
    limit: NotRequired[PageSize]


class SearchResult(Hit):
    session: Session


@routes.get("/api/search")
async def search(app: App, query: SearchQuery) -> list[SearchResult]:
    """Sessions with a message that holds every word, or with `sessionID` those messages. Words match as prefixes."""
    hits = await app.search.search(query["query"], query.get("limit", 30), query.get("sessionID"))
    return [{**hit, "session": session} for hit in hits if (session := await app.sessions.find(hit["sessionID"]))]


class ExportQuery(TypedDict, total=False):
    format: Literal["json", "markdown"]


class Export(TypedDict):
    info: Session
    messages: list[Message]


@routes.get("/api/session/{sessionID}/export")
async def export(app: App, session: Session, query: ExportQuery) -> Export | str:
    """The whole transcript, compacted parts included."""
    messages = finished([message async for message in app.catalog.messages(session["id"])])
    if query.get("format") == "markdown":
        return as_markdown(session, messages)
    return {"info": session, "messages": messages}


class ImportBody(TypedDict):
    location: Location
    info: Json
    messages: list[Annotated[Message, Field(discriminator="type")]]


@routes.post("/api/session/import")
async def import_session(app: App, body: ImportBody) -> Session:
    """Make a new session of an export. Its rules and instructions are not taken over."""
    messages: list[Message] = [message for message in finished(body["messages"]) if message["type"] != "system"]
    check_importable(messages)
    title = as_title(str(body["info"].get("title", "Imported")))
    return await app.sessions.create(folder(body["location"]["directory"]), title=title, messages=messages)
