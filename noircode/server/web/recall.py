"""Undo, redo and taking back: each moves a prompt between the session and the composer."""

from collections.abc import Mapping
from typing import Any

from noircode.client.mentions import as_typed, mention
from noircode.protocol.sessions import InboxItem, Session
from noircode.protocol.undo import Preview
from noircode.server.routes import prompts
from noircode.server.routes import undo as api
from noircode.server.state import App
from noircode.server.web.outcome import Draft, Outcome

MAX_TOLD = 8


def _draft_of(prompt: Mapping[str, Any]) -> Draft:
    """Files that a command or a mention brought will come again with it."""
    text = as_typed(prompt)
    files = prompt.get("files", []) if text == prompt.get("text") else []
    attached = [f for f in files if f["source"]["type"] != "uri" or mention(f["name"]) not in text]
    return {
        "text": text,
        "files": [{"name": f["name"], "uri": f"data:{f['mime']};base64,{f['data']}"} for f in attached],
    }


def waiting_draft(item: InboxItem) -> Draft:
    payload = item["payload"]
    texts = {"shell": f"!{payload.get('command')}", "compaction": f"/compact {payload.get('focus', '')}".rstrip()}
    return {"text": texts[item["type"]], "files": []} if item["type"] in texts else _draft_of(payload)


async def undone_draft(app: App, session: Session, revert: Mapping[str, Any]) -> Draft:
    message = await app.catalog.message(session["id"], revert["messageID"]) if "messageID" in revert else None
    return _draft_of(message or {})


def _what_stays(report: Preview) -> str:
    left = [file for file in report["files"] if file["action"] in ("conflict", "skipped")]
    lines = [f"{file['file']} was left as it is: {file.get('reason', file['action'])}" for file in left[:MAX_TOLD]]
    more = [f"So were {len(left) - MAX_TOLD:,} more."] if len(left) > MAX_TOLD else []
    return "\n".join([*lines, *more, *report["notes"]])


async def undo(app: App, session: Session, body: api.StageBody) -> Outcome:
    earlier = await undone_draft(app, session, session.get("revert", {}))
    revert = await api.stage_revert(app, session, body)
    draft = await undone_draft(app, session, revert)
    return {"withdraw": earlier["text"], "draft": draft, "notice": _what_stays(revert)}


async def redo(app: App, session: Session, body: api.ChoicesBody) -> Outcome:
    returned = await undone_draft(app, session, session.get("revert", {}))
    return {"withdraw": returned["text"], "notice": _what_stays(await api.redo(app, session, body))}


async def take_back(app: App, session: Session, inbox_id: str) -> Outcome:
    waiting = {item["id"]: item for item in await prompts.inbox(app, session)}
    await prompts.take_back(app, session, inbox_id)
    return {"draft": waiting_draft(waiting[inbox_id])}
