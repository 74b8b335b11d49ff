"""Fold events into the `Session` record. The store's copy and each client's come from this."""

from typing import TYPE_CHECKING, Any

from noircode.protocol.events import TURN_ENDINGS, Event
from noircode.protocol.text import printable

if TYPE_CHECKING:
    from noircode.protocol.messages import Tokens
    from noircode.protocol.sessions import Session


def count_tokens(input: int = 0, output: int = 0, reasoning: int = 0, read: int = 0, write: int = 0) -> Tokens:
    return {"input": input, "output": output, "reasoning": reasoning, "cache": {"read": read, "write": write}}


def token_counts(tokens: Tokens) -> tuple[int, int, int, int, int]:
    cache = tokens["cache"]
    return tokens["input"], tokens["output"], tokens["reasoning"], cache["read"], cache["write"]


def add_tokens(a: Tokens, b: Tokens) -> Tokens:
    return count_tokens(*map(sum, zip(token_counts(a), token_counts(b), strict=True)))


def cache_hit_rate(tokens: Tokens) -> float | None:
    fresh, _, _, read, written = token_counts(tokens)
    return read / (fresh + read + written) if fresh + read + written else None


def as_title(text: str) -> str:
    title = " ".join(printable(text[:1000]).split())
    return title if len(title) <= 60 else f"{title[:59]}…"


def blank_session(session_id: str, created: int) -> Session:
    return {
        "id": session_id,
        "projectID": "",
        "project": "",
        "location": {"directory": ""},
        "agent": "",
        "time": {"created": created, "updated": created},
        "status": "idle",
        "waiting": [],
        "cost": 0.0,
        "unpriced": False,
        "tokens": count_tokens(),
        "context": 0,
        "metadata": {},
        "permissions": [],
    }


def update_session(session: Session, event: Event) -> None:
    data = event["data"]
    if event["type"] != "session.renamed" and data.get("source") != "title":  # A late title is not new work.
        session["time"]["updated"] = event["created"]
    match event["type"]:
        case "session.created":
            record: Any = session
            record.update({key: value for key, value in data.items() if key != "sessionID"})
            session["metadata"] = dict(session["metadata"])
        case "session.renamed":
            session["title"] = data["title"]
            session["metadata"].pop("draftTitle", None)
        case "session.inbox.enqueued" if "title" not in session and "text" in data["item"]["payload"]:
            session["title"] = as_title(data["item"]["payload"]["text"]) or "Untitled"
            session["metadata"]["draftTitle"] = True
        case "session.agent.selected":
            session["agent"] = data["agent"]
        case "session.model.selected":
            session["model"] = data["model"]
        case "session.permissions":
            session["permissions"] = data["permissions"]
        case "session.metadata.updated":
            session["metadata"] = session["metadata"] | data["metadata"]
        case "session.execution.started":
            session["status"], session["time"]["busy"] = "running", event["created"]
        case ending if ending in TURN_ENDINGS:
            outcome: Any = ending.rpartition(".")[2]
            session["status"], session["outcome"], session["waiting"] = "idle", outcome, []
            session["metadata"].pop("paused", None)
        case "session.usage.recorded":
            session["tokens"] = add_tokens(session["tokens"], data["tokens"])
            session["cost"] += data["cost"] or 0.0
            session["unpriced"] |= data["cost"] is None or data.get("unpriced", False)
            if "counted" in data:
                session["metadata"]["counted"] = session["metadata"].get("counted", {}) | data["counted"]
            if data["source"] == "step":
                session["context"] = sum(token_counts(data["tokens"]))
        case "session.compaction.ended":
            session["context"] = data["context"]
        case "session.revert.staged":
            session["revert"] = data["revert"]
        case "session.revert.cleared" | "session.revert.committed":
            session.pop("revert", None)
        case "permission.asked" | "form.created":
            session["waiting"] = [*session["waiting"], data.get("form", data)["id"]]
        case "permission.replied" | "form.replied" | "form.cancelled":
            answered = data.get("requestID") or data["id"]
            session["waiting"] = [id for id in session["waiting"] if id != answered]
