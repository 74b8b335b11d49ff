"""Gather what the page shows of sessions."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.responses import Response

from noircode.agent.errors import NotFound
from noircode.agent.undo import Reverts
from noircode.agent.undo.rewind import Choices
from noircode.client.place import branch_of
from noircode.protocol.messages import Message
from noircode.protocol.sessions import Session
from noircode.server.routes.messages import get_message, state
from noircode.server.routes.sessions import list_sessions
from noircode.server.state import App
from noircode.server.web.choices import find_choice
from noircode.server.web.recall import undone_draft, waiting_draft
from noircode.server.web.render import render

if TYPE_CHECKING:
    from noircode.server.routes.web import Address

PAGE = 40
MAX_CATCH_UP = 200  # a page that is further behind starts afresh


async def _page_before(app: App, session: Session, end: str | None) -> dict[str, Any]:
    messages = await app.store.load_messages(session["id"], PAGE + 1, end)
    return {"messages": messages[-PAGE:], "earlier": len(messages) > PAGE}


async def _messages_from(app: App, session: Session, first: str, end: str) -> list[Message] | None:
    if not (message := await app.catalog.message(session["id"], first)):
        return None
    messages = [message]
    async for message in app.catalog.messages(session["id"], first):
        if message["id"] == end:
            break
        if len(messages) == MAX_CATCH_UP:
            return None
        messages.append(message)
    return messages


async def conversation(app: App, session_id: str, since: str | None, known_undone: str) -> Response:
    now = await state(app, session_id, {"limit": 1})
    session = now["session"]
    undone = session.get("revert", {}).get("messageID", "")
    if since and undone == known_undone and (messages := await _messages_from(app, session, since, undone)):
        shown = {"messages": messages, "earlier": False, "since": since}
    else:
        shown = {**await _page_before(app, session, undone or None), "since": ""}
    branch = branch_of(Path(session["location"]["directory"]))
    inbox = [(item, waiting_draft(item)["text"]) for item in now["inbox"]]
    return await render("session", "conversation", state=now, inbox=inbox, undone=undone, branch=branch, **shown)


async def earlier(app: App, session: Session, message_id: str) -> Response:
    return await render("messages", "listing", session=session, **await _page_before(app, session, message_id))


async def blank(app: App, address: Address) -> Response:
    choice = await find_choice(app, address)
    return await render("session", "blank", choice=choice, branch=branch_of(choice.directory))


async def session_list(app: App, current: str | None, search: str, limit: int) -> Response:
    page = await list_sessions(app, {"parentID": "null", "search": search, "limit": limit})
    projects = defaultdict(list)
    for session in page.data:
        projects[session["project"]].append(session)
    more = limit * 2 if page.cursor["next"] and limit <= 5000 else 0
    return await render("page", "sessions", projects=projects, current=current, more=more, search=search)


async def detail(app: App, session: Session, message_id: str, part: int) -> Response:
    message: Any = await get_message(app, session, message_id)
    if (files := message.get("files", []))[part:]:
        return await render("messages", "attachment", file=files[part])
    if (blocks := message.get("content", []))[part:] and blocks[part]["type"] == "tool":
        return await render("messages", "call_detail", call=blocks[part])
    raise NotFound(f"That message has no call or attachment {part}.")


async def changes(app: App, session: Session, file: str | None) -> Response:
    files = await Reverts(app.sessions, session).diff(None, None, file)
    return await render("dialogs", "whole_file" if file else "changes", session=session, files=files)


async def preview(app: App, session: Session, message_id: str | None, redo: bool) -> Response:
    reverts = Reverts(app.sessions, session)
    plan = await (reverts.preview_redo(Choices()) if redo else reverts.preview(message_id, Choices(), True, True))
    prompt = (await undone_draft(app, session, plan))["text"]
    return await render("dialogs", "undo", session=session, preview=plan, prompt=prompt, redo=redo)
