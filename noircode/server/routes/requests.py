"""Answer what a turn has asked: permission requests and questions."""

from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.errors import Conflict, Invalid, NotFound
from noircode.permissions.saved import save_rules
from noircode.protocol.messages import Json
from noircode.protocol.sessions import Decision, Form, PermissionRequest, Session
from noircode.server.routing import Routes
from noircode.server.state import App
from noircode.store.contract import Approval, ApprovalKind

routes = Routes()
Remark = Annotated[str, Field(max_length=100_000)]
SETTLED = "That request has already been answered, or its turn has ended."


async def _pending(app: App, session: Session, kind: ApprovalKind) -> list[Any]:
    return [a.request for a in await app.sessions.pending_requests(session["id"]) if a.kind == kind]


async def _open_request(app: App, session: Session, kind: ApprovalKind, id: str) -> Approval:
    """A subagent's request can be answered through any session above it."""
    approval = await app.store.get_approval(id)
    if not approval or approval.kind != kind or approval.conversation not in await app.catalog.family(session["id"]):
        raise NotFound(f"This session has no request {id}.")
    if approval.status != "pending":
        raise Conflict(SETTLED)
    return approval


async def _decide(app: App, approval: Approval, decision: Json) -> None:
    if not await app.engine.decide(approval, decision):
        raise Conflict(SETTLED)


@routes.get("/api/session/{sessionID}/permission")
async def list_permissions(app: App, session: Session) -> list[PermissionRequest]:
    return await _pending(app, session, "permission")


class PermissionReply(TypedDict):
    decision: Decision
    message: NotRequired[Remark]


@routes.post("/api/session/{sessionID}/permission/{requestID}/reply")
async def reply_to_permission(app: App, session: Session, requestID: str, body: PermissionReply) -> None:
    """`always` also saves the request's `save` patterns for the project. `message` goes to the model."""
    approval = await _open_request(app, session, "permission", requestID)
    request = approval.request
    if body["decision"] == "always" and request.get("save"):
        save_rules(Path(session["project"]), request["action"], request["save"], request.get("metadata", {}))
    await _decide(app, approval, dict(body))


@routes.get("/api/session/{sessionID}/form")
async def list_forms(app: App, session: Session) -> list[Form]:
    return await _pending(app, session, "form")


class FormReply(TypedDict):
    answer: dict[str, Remark | list[Remark]]


@routes.post("/api/session/{sessionID}/form/{formID}/reply")
async def reply_to_form(app: App, session: Session, formID: str, body: FormReply) -> None:
    """The answer maps each field's `key` to a text, or to a list for a `multiselect`."""
    approval = await _open_request(app, session, "form", formID)
    keys = [field["key"] for field in approval.request["fields"]]
    if unknown := body["answer"].keys() - keys:
        raise Invalid(f"The form has no field {min(unknown)!r}. Its fields are: {', '.join(keys)}.")
    await _decide(app, approval, dict(body))


@routes.delete("/api/session/{sessionID}/form/{formID}")
async def dismiss_form(app: App, session: Session, formID: str) -> None:
    await _decide(app, await _open_request(app, session, "form", formID), {"decision": "reject"})
