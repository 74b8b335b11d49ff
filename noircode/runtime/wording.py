"""Put a turn's output into words for a channel, and read people's answers to its requests."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from noircode.protocol.messages import Json
from noircode.protocol.text import fenced, spelled_out
from noircode.store.contract import Approval

_COMMAND = re.compile(r"[`\s]*(approve|deny|answer)(?:\s+((?:per|frm)_[0-9a-f]{24})\b`*(.*)|[`.!\s]*)", re.I | re.S)


def split_text(text: str, limit: int) -> Iterator[str]:
    """Parts of at most `limit` characters, which end with a line or a word where they can."""
    start = 0
    while len(text) - start > limit:
        breaks = (text.rfind(gap, start + limit // 2, start + limit) + 1 for gap in "\n ")
        end = next(filter(None, breaks), start + limit)
        yield text[start:end]
        start = end
    yield text[start:]


def shareable(request: Json) -> Json:
    """Without its diff. An edit that asks is often to a file that is secret, or outside the project."""
    return {**request, "metadata": {key: value for key, value in request.get("metadata", {}).items() if key != "diff"}}


def describe_request(approval: Approval, how: str) -> str:
    request = approval.request
    if approval.kind == "form":
        questions = "\n".join(map(_question, request["fields"]))
        answer = how.format(f"answer {approval.id} …")
        return f"{request['title']}\n{questions}\nTo answer, {answer} with one line for each question."
    details = request.get("metadata", {})
    subject = details.get("command") or "\n".join(request["resources"])
    if "input" in details:
        subject = json.dumps(details["input"], ensure_ascii=False, indent=1)
    lines = (
        f"Approval needed: {request['action']}",
        request.get("message"),
        subject and fenced(spelled_out(subject)),
        "Open the session in NoirCode to see the change." if "diff" in details else "",
        f"To allow it, {how.format(f'approve {approval.id}')}. To refuse, {how.format(f'deny {approval.id}')}.",
    )
    return "\n".join(filter(None, lines))


def _question(field: Json) -> str:
    options = ", ".join(option["value"] for option in field.get("options", ()))
    return f"- {field['title']}" + (f" ({options})" if options else "")


class Command(NamedTuple):
    verb: str
    approval_id: str  # empty if the person left it out
    rest: str

    def decision(self, approval: Approval) -> Json | None:
        """None if the command does not fit the request."""
        if self.verb == "deny":
            return {"decision": "reject", "message": self.rest}
        if approval.kind == "permission":
            return {"decision": "once"} if self.verb == "approve" else None
        fields = approval.request["fields"]
        lines = [self.rest] if len(fields) == 1 else self.rest.splitlines()
        answers = [line.strip() for line in lines if line.strip()]
        if self.verb != "answer" or len(answers) != len(fields):
            return None
        return {"answer": {field["key"]: _value(field, text) for field, text in zip(fields, answers, strict=True)}}


def _value(field: Json, text: str) -> str | list[str]:
    return [choice.strip() for choice in text.split(",")] if field["type"] == "multiselect" else text


def read_command(text: str) -> Command | None:
    found = _COMMAND.fullmatch(text)
    return Command(found[1].lower(), (found[2] or "").lower(), (found[3] or "").strip("` \t\r\n")) if found else None
