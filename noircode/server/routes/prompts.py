"""Give a session work, take it back, or stop it."""

from pathlib import Path
from typing import Annotated, NotRequired, TypedDict, cast

from pydantic import Field, with_config

from noircode.agent.attachments import load_attachments
from noircode.agent.errors import Conflict, Invalid
from noircode.protocol.messages import Json, ModelRef
from noircode.protocol.sessions import Delivery, InboxItem, Session
from noircode.server.fields import MessageId, Name, Rules
from noircode.server.routing import Routes
from noircode.server.state import App

routes = Routes()
MAX_PROMPT_CHARACTERS = 8_000_000
Count = Annotated[int, Field(ge=1, le=2**40)]


class FileReference(TypedDict):
    uri: str  # `file:` or `data:`
    name: NotRequired[str]


@with_config(extra="forbid")
class Options(TypedDict, total=False):
    agent: Name
    model: ModelRef
    auto: bool
    unattended: bool
    allow: Rules
    maxSteps: Count
    timeoutMs: Count
    budget: Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Sending(TypedDict, total=False):
    id: MessageId
    delivery: Delivery
    options: Options
    environment: dict[str, str]


class PromptBody(Sending):
    text: Annotated[str, Field(max_length=MAX_PROMPT_CHARACTERS)]
    files: NotRequired[list[FileReference]]


@routes.post("/api/session/{sessionID}/prompt")
async def prompt(app: App, session: Session, body: PromptBody) -> InboxItem:
    """Returns once the prompt is stored. A repeated `id` is accepted and runs nothing.

    During a turn, `steer` (the default) joins it at its next step and `queue` waits for its end.
    """
    payload: Json = {"text": body["text"]}
    if body.get("files"):
        payload["files"] = await _attachments(app, session, body)
    elif not body["text"].strip():
        raise Invalid("The prompt is empty.")
    return await send(app, session, payload, body)


async def send(app: App, session: Session, payload: Json, body: Sending) -> InboxItem:
    return await app.sessions.submit(
        session,
        "user",
        payload,
        id=body.get("id"),
        delivery=body.get("delivery", "steer"),
        options=body.get("options", {}),
        environment=body.get("environment"),
    )


async def _attachments(app: App, session: Session, body: PromptBody) -> object:
    location = Path(session["location"]["directory"])
    setup = await app.coder.extensions.setup(location)
    guard = await app.coder.guard([session], setup, body.get("environment", {}), body.get("options", {}))
    try:
        return await load_attachments([dict(file) for file in body["files"]], location, guard)
    except ValueError as error:
        raise Invalid(str(error)) from None


class CompactBody(TypedDict, total=False):
    id: MessageId
    focus: Annotated[str, Field(max_length=10_000)]
    environment: dict[str, str]


@routes.post("/api/session/{sessionID}/compact")
async def compact(app: App, session: Session, body: CompactBody) -> InboxItem:
    """Summarise the conversation once any running turn ends, however much room is left."""
    payload = {"focus": body.get("focus", "")}
    return await app.sessions.submit(
        session, "compaction", payload, id=body.get("id"), environment=body.get("environment")
    )


@routes.get("/api/session/{sessionID}/inbox")
async def inbox(app: App, session: Session) -> list[InboxItem]:
    """Accepted work that has not begun."""
    return [cast(InboxItem, job.payload) for job in await app.sessions.inbox(session["id"])]


@routes.delete("/api/session/{sessionID}/inbox/{inboxID}")
async def take_back(app: App, session: Session, inboxID: str) -> None:
    if not await app.sessions.take_back(session["id"], inboxID):
        raise Conflict("That prompt is no longer waiting.")


class InterruptResult(TypedDict):
    interrupted: bool


@routes.post("/api/session/{sessionID}/interrupt", bare=True)
async def interrupt(app: App, session: Session) -> InterruptResult:
    """Stop the current turn and its subagents. Prompts that are waiting still run."""
    return {"interrupted": await app.sessions.interrupt(session["id"])}
