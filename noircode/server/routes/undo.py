"""Undo, redo, and what a session changed."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import Field, StrictBool

from noircode.agent.undo import Reverts
from noircode.agent.undo.rewind import Choices
from noircode.protocol.sessions import Session
from noircode.protocol.undo import ChangedFile, Preview, Revert, TimelineEntry
from noircode.server.fields import MessageId
from noircode.server.routing import Routes
from noircode.server.state import App

routes = Routes()

FileName = Annotated[str, Field(min_length=1, max_length=16_384, pattern=r"^[^\x00]*$")]
DiffQuery = TypedDict("DiffQuery", {"from": MessageId, "to": MessageId, "file": FileName}, total=False)


class ChoicesBody(TypedDict, total=False):
    keep: list[FileName]  # leave these files or folders as they are
    overwrite: list[FileName]  # restore these despite a conflict


class StageBody(ChoicesBody, total=False):
    messageID: MessageId
    files: StrictBool
    conversation: StrictBool


class FileBody(TypedDict):
    file: FileName
    messageID: NotRequired[MessageId]
    overwrite: NotRequired[StrictBool]


def _choices(body: ChoicesBody) -> Choices:
    return Choices(body.get("keep", []), body.get("overwrite", []))


def _request(body: StageBody) -> tuple[str | None, Choices, bool, bool]:
    return body.get("messageID"), _choices(body), body.get("files", True), body.get("conversation", True)


@routes.get("/api/session/{sessionID}/timeline")
async def timeline(app: App, session: Session) -> list[TimelineEntry]:
    """The session's prompts, oldest first."""
    return await Reverts(app.sessions, session).timeline()


@routes.get("/api/session/{sessionID}/diff")
async def diff(app: App, session: Session, query: DiffQuery) -> list[ChangedFile]:
    """What the session changed, or the turn of the prompt `from`, or the turns from it through `to`."""
    return await Reverts(app.sessions, session).diff(query.get("from"), query.get("to"), query.get("file"))


@routes.post("/api/session/{sessionID}/revert/preview")
async def preview_revert(app: App, session: Session, body: StageBody) -> Revert:
    """What staging would do to the files as they are now. It changes nothing."""
    return await Reverts(app.sessions, session).preview(*_request(body))


@routes.post("/api/session/{sessionID}/revert/stage")
async def stage_revert(app: App, session: Session, body: StageBody) -> Revert:
    """Take back a prompt and all after it; by default the last that stands. A running turn is stopped."""
    return await Reverts(app.sessions, session).stage(*_request(body))


@routes.post("/api/session/{sessionID}/revert/file")
async def revert_file(app: App, session: Session, body: FileBody) -> Revert:
    """Take back what the session, or one prompt's turn, did to one file or folder."""
    reverts = Reverts(app.sessions, session)
    return await reverts.revert_file(body["file"], body.get("messageID"), body.get("overwrite", False))


@routes.post("/api/session/{sessionID}/revert/commit")
async def commit_revert(app: App, session: Session) -> None:
    """Drop the hidden messages and give up redo. Sending a prompt does this too."""
    await Reverts(app.sessions, session).commit()


@routes.post("/api/session/{sessionID}/redo/preview")
async def preview_redo(app: App, session: Session, body: ChoicesBody) -> Preview:
    """What redo would do to the files as they are now. It changes nothing."""
    return await Reverts(app.sessions, session).preview_redo(_choices(body))


@routes.post("/api/session/{sessionID}/redo")
async def redo(app: App, session: Session, body: ChoicesBody) -> Preview:
    """Cancel the staged undo, and say what became of each file."""
    return await Reverts(app.sessions, session).redo(_choices(body))


@routes.delete("/api/session/{sessionID}/revert")
async def clear_revert(app: App, session: Session) -> None:
    """Redo, if anything is staged. The event `session.revert.cleared` says what became of each file."""
    if "revert" in session:
        await Reverts(app.sessions, session).redo(Choices())
