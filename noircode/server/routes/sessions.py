"""Create, list, change and delete sessions."""

from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.agents import pick_primary
from noircode.protocol.messages import ModelRef
from noircode.protocol.models import parse_model
from noircode.protocol.sessions import Location, Session
from noircode.server.fields import MessageId, Name, PageSize, Rules, SessionId
from noircode.server.routing import Page, Routes, folder
from noircode.server.state import App

routes = Routes()


class SessionQuery(TypedDict, total=False):
    limit: PageSize
    order: Literal["asc", "desc"]
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}:")]
    directory: str
    project: str
    parentID: str
    search: str


def _matches(session: Session, query: SessionQuery) -> bool:
    return (
        query.get("parentID", session.get("parentID", "null")) == session.get("parentID", "null")
        and query.get("project", session["project"]) in (session["project"], session["projectID"])
        and query.get("search", "").casefold() in session.get("title", "").casefold()
    )


@routes.get("/api/session")
async def list_sessions(app: App, query: SessionQuery) -> Page[Session]:
    """By last change, newest first. `parentID=null` leaves out subagents; `search` looks in titles."""
    updated, _, id = query.get("cursor", "").partition(":")
    directory = str(Path(query["directory"]).resolve()) if "directory" in query else None
    found: list[Session] = []
    async for session in app.catalog.sessions(
        directory, (int(updated), id) if id else None, query.get("order") != "asc"
    ):
        if _matches(session, query):
            if len(found) == query.get("limit", 50):
                return Page(found, {"next": f"{found[-1]['time']['updated']}:{found[-1]['id']}"})
            if session["status"] == "running":  # A session also waits for what its subagents ask.
                session["waiting"] = [request.id for request in await app.sessions.pending_requests(session["id"])]
            found.append(session)
    return Page(found, {"next": None})


class CreateBody(TypedDict):
    location: Location
    id: NotRequired[SessionId]
    title: NotRequired[Name]
    agent: NotRequired[Name]
    model: NotRequired[ModelRef]
    permissions: NotRequired[Rules]


@routes.post("/api/session")
async def create(app: App, body: CreateBody) -> Session:
    return await app.sessions.create(
        folder(body["location"]["directory"]),
        id=body.get("id"),
        title=body.get("title"),
        agent=body.get("agent"),
        model=body.get("model"),
        permissions=body.get("permissions", ()),
    )


@routes.get("/api/session/{sessionID}")
async def get(session: Session) -> Session:
    return session


class UpdateBody(TypedDict, total=False):
    title: Name
    permissions: Rules
    budget: Annotated[float, Field(ge=0, allow_inf_nan=False, description="USD; 0 lifts the session's own cap")]


@routes.patch("/api/session/{sessionID}")
async def update(app: App, session: Session, body: UpdateBody) -> None:
    if "title" in body:
        await app.sessions.record(session["id"], "session.renamed", title=body["title"])
    if "permissions" in body:
        await app.sessions.record(session["id"], "session.permissions", permissions=body["permissions"])
    if "budget" in body:
        await app.sessions.record(session["id"], "session.metadata.updated", metadata={"budget": body["budget"]})


@routes.delete("/api/session/{sessionID}")
async def delete(app: App, session: Session) -> None:
    """Stops its turn, and deletes its subagents' sessions too."""
    await app.sessions.delete(session["id"])


class AgentBody(TypedDict):
    agent: Name


@routes.post("/api/session/{sessionID}/agent")
async def select_agent(app: App, session: Session, body: AgentBody) -> None:
    """Takes effect at once, in a running turn too."""
    setup = await app.coder.extensions.setup(Path(session["location"]["directory"]))
    agent = pick_primary(setup.agents, body["agent"])
    await app.sessions.record(session["id"], "session.agent.selected", agent=agent.name, previous=session["agent"])
    if agent.model:
        await select_model(app, session, {"model": parse_model(agent.model)})


class ModelBody(TypedDict):
    model: ModelRef


@routes.post("/api/session/{sessionID}/model")
async def select_model(app: App, session: Session, body: ModelBody) -> None:
    """Takes effect from the next step."""
    directory = Path(session["location"]["directory"])
    config = (await app.coder.extensions.setup(directory)).settings.config
    await app.coder.providers.model(body["model"], config, app.coder.environments.at(directory))
    await app.sessions.record(session["id"], "session.model.selected", model=body["model"])


class ForkBody(TypedDict, total=False):
    before: MessageId


@routes.post("/api/session/{sessionID}/fork")
async def fork(app: App, session: Session, body: ForkBody) -> Session:
    return await app.sessions.fork(session, body.get("before"))
