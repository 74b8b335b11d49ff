"""The web page and the HTML fragments that it swaps in. What draws them is imported on first use."""

from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from noircode.protocol.sessions import Delivery, Session
from noircode.server.fields import MessageId, Name, SessionId
from noircode.server.routes.prompts import MAX_PROMPT_CHARACTERS, FileReference
from noircode.server.routes.undo import ChoicesBody, FileName, StageBody
from noircode.server.routing import Routes
from noircode.server.state import App
from noircode.server.web.outcome import Outcome
lazy from noircode.server.web import choices, composer, entry, recall, views
lazy from noircode.server.web.render import render

routes = Routes()
Search = Annotated[str, Field(max_length=1000)]


@routes.get("/")
async def page(app: App, request: Request) -> Response:
    """The page, which holds no data. Its status is 401 for a browser that is not paired."""
    return entry.page(app, request)


@routes.get("/pair/{code}")
async def open_link(app: App, request: Request, code: str) -> Response:
    """Use up a link from `POST /api/pair`: set the device's cookie and show the page."""
    return entry.pair(app, request, code)


@routes.get("/assets/{name}")
async def asset(name: str) -> Response:
    return entry.asset(name)


class Address(TypedDict, total=False):
    """What the page shows: a session, or the choices for a new one."""

    session: str
    directory: FileName
    agent: Name
    model: Name


class ViewQuery(Address, total=False):
    since: MessageId  # the first message that the page needs again
    undone: str  # the first hidden message, as the page knows it


@routes.get("/web/view")
async def view(app: App, query: ViewQuery) -> Response:
    """The heading, the newest messages, and all that waits for the user."""
    if "session" in query:
        return await views.conversation(app, query["session"], query.get("since"), query.get("undone", ""))
    return await views.blank(app, query)


@routes.get("/web/status")
async def status(app: App, query: Address) -> Response:
    """The agent, model, context and cost."""
    return await choices.status(app, query)


class ListQuery(Address, total=False):
    search: Search
    limit: Annotated[int, Field(ge=1, le=10_000)]


@routes.get("/web/sessions")
async def sessions(app: App, query: ListQuery) -> Response:
    return await views.session_list(app, query.get("session"), query.get("search", ""), query.get("limit", 60))


class ChoiceQuery(Address):
    of: Literal["agent", "model"]
    search: NotRequired[Search]


@routes.get("/web/choose")
async def choose(app: App, query: ChoiceQuery) -> Response:
    return await (choices.agents if query["of"] == "agent" else choices.models)(app, query, query.get("search", ""))


@routes.get("/web/folders")
async def folders(location: Path) -> Response:
    return await choices.folders(location)


class CompletionQuery(Address):
    typed: Search


@routes.get("/web/completions")
async def completions(app: App, query: CompletionQuery) -> Response:
    """The commands that begin with what has been typed."""
    return await composer.completions(app, query, query["typed"])


class SendBody(TypedDict):
    address: Address
    text: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]
    files: NotRequired[list[FileReference]]
    delivery: NotRequired[Delivery]
    id: NotRequired[MessageId]
    newSession: NotRequired[SessionId]  # its id, if the address names none


@routes.post("/web/send", bare=True)
async def send(app: App, body: SendBody) -> Outcome:
    """A prompt or a `/` command, as typed. Repeating the ids runs nothing twice."""
    return await composer.send(app, body)


class MarkdownBody(TypedDict):
    text: Annotated[str, Field(max_length=8_000_000)]


@routes.post("/web/markdown")
async def markdown(body: MarkdownBody) -> Response:
    """The finished lines of a reply that is still arriving."""
    return await render("messages", "prose", text=body["text"])


@routes.get("/web/session/{sessionID}/before/{messageID}")
async def earlier(app: App, session: Session, messageID: str) -> Response:
    return await views.earlier(app, session, messageID)


class PartQuery(TypedDict):
    part: Annotated[int, Field(ge=0)]


@routes.get("/web/session/{sessionID}/message/{messageID}")
async def detail(app: App, session: Session, messageID: str, query: PartQuery) -> Response:
    """All of one call or attachment."""
    return await views.detail(app, session, messageID, query["part"])


class ChangesQuery(TypedDict):
    file: NotRequired[FileName]


@routes.get("/web/session/{sessionID}/changes")
async def changes(app: App, session: Session, query: ChangesQuery) -> Response:
    return await views.changes(app, session, query.get("file"))


class UndoQuery(TypedDict, total=False):
    messageID: MessageId
    redo: bool


@routes.get("/web/session/{sessionID}/undo")
async def preview(app: App, session: Session, query: UndoQuery) -> Response:
    """What an undo or a redo would do, to confirm."""
    return await views.preview(app, session, query.get("messageID"), query.get("redo", False))


@routes.post("/web/session/{sessionID}/undo", bare=True)
async def undo(app: App, session: Session, body: StageBody) -> Outcome:
    return await recall.undo(app, session, body)


@routes.post("/web/session/{sessionID}/redo", bare=True)
async def redo(app: App, session: Session, body: ChoicesBody) -> Outcome:
    return await recall.redo(app, session, body)


@routes.post("/web/session/{sessionID}/take-back/{inboxID}", bare=True)
async def take_back(app: App, session: Session, inboxID: str) -> Outcome:
    return await recall.take_back(app, session, inboxID)


@routes.get("/web/session/{sessionID}/options")
async def options(session: Session) -> Response:
    return await render("dialogs", "options", session=session)
