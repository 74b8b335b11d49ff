"""The quiet lines around the draft."""

import math
from typing import TYPE_CHECKING

from noircode.client import figures
from noircode.client.calls import summarise_call
from noircode.client.mentions import as_typed
from noircode.protocol.ids import now_ms
from noircode.tui.render.lines import Line, Span, hints, quoting, row, width_of, wrap

if TYPE_CHECKING:
    from noircode.client.conversation import Conversation
    from noircode.tui.interface import Interface

TICK_SECONDS = 0.1
WAITING_SHOWN = 3
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_DOT = (" · ", "faint")
_CROWDED = 0.8


def joined(*parts: Span) -> list[Span]:
    return [span for part in parts if part[0] for span in (_DOT, part)][1:]


def status_line(ui: Interface, width: int) -> Line:
    session, model = ui.conversation.session, ui.model
    name = ui.model_info.get("name", model["id"]) if model else "no model" if ui.ready.is_set() else "connecting"
    left = joined(
        (ui.agent, "accent bold" if ui.agent == ui.place.agent else "type bold"),
        (name, "muted"),
        (model.get("variant", "") if model else "", "faint"),
        ("auto" if ui.conversation.choice.auto else "", "bad"),
        (ui.branch, "faint"),
    )
    used = session["context"]
    share = used / max(ui.model_info.get("limit", {}).get("context", math.inf), 1)
    context = f"{figures.tokens(used)} tokens" + (f" ({share:.0%})" if share else "")
    right = joined((context, "warn" if share >= _CROWDED else "faint"), (figures.session_cost(session), "faint"))
    right = right if used or session["cost"] else []
    hint = [("   ", ""), *hints((ui.key_of("commands"), "commands"))]
    return row(left, width, [*right, *hint] if width_of([*left, *right, *hint]) < width - 6 else right)


def is_ticking(conversation: Conversation) -> bool:
    """Whether the activity line moves. Nothing else needs a timer."""
    asked = conversation.transcript.permissions or conversation.transcript.forms
    return conversation.running and not asked and not conversation.stalled


def activity_line(ui: Interface, width: int) -> list[Line]:
    conversation, session = ui.conversation, ui.conversation.session
    if conversation.stalled:
        return wrap(quoting(conversation.stalled, "warn"), width, [("◌ ", "warn")])
    if not is_ticking(conversation):
        return []
    now = now_ms()
    spinner = (_SPINNER[now // 100 % len(_SPINNER)] + " ", "accent")
    elapsed = figures.duration((now - session["time"].get("busy", now)) / 1000)
    left = [spinner, *joined(*_doing(conversation, now), (elapsed, "faint"))]
    return [row(left, width, [] if "parentID" in session else hints((ui.key_of("interrupt"), "to stop")))]


def _doing(conversation: Conversation, now: int) -> list[Span]:
    messages = conversation.transcript.messages
    last = messages[-1] if messages else None
    if last and last["type"] == "compaction" and last["status"] == "running":
        return [("Compacting", "muted")]
    if last and last["type"] == "assistant":
        if retry := last.get("retry"):
            wait = math.ceil((retry["at"] - now) / 1000)
            when = f"in {figures.duration(wait)}" if wait > 0 else "now"
            return [(f"Retry {retry['attempt']} {when}", "warn"), (retry["error"]["message"], "muted")]
        for block in last["content"]:
            if block["type"] == "tool" and block["state"]["status"] == "streaming":
                return [(f"Preparing: {summarise_call(block).verb}", "muted")]
        if last["content"] and last["content"][-1]["type"] != "tool":
            return [("Writing" if last["content"][-1]["type"] == "text" else "Thinking", "muted")]
    return [("Working", "muted")]


def waiting_lines(ui: Interface, width: int) -> list[Line]:
    """What has been sent and has not begun."""
    items = list(ui.conversation.transcript.inbox.values()) if ui.conversation.running else []
    lines = [row([(f"  … {len(items) - WAITING_SHOWN} more", "faint")], width)] if len(items) > WAITING_SHOWN else []
    for item in items[-WAITING_SHOWN:]:
        payload = item["payload"]
        text = {"user": as_typed(payload), "shell": f"! {payload.get('command')}"}.get(item["type"], "/compact")
        label = "next step" if item["type"] == "user" and item["delivery"] == "steer" else "queued"
        if ui.conversation.transcript.permissions or ui.conversation.transcript.forms:
            label = "after you answer"
        hint = hints((ui.key_of("take-back"), "to take back")) if item is items[-1] and not ui.draft else []
        lines.append(row([("↳ ", "accent"), (f"{label}  ", "faint"), (text[: 4 * width], "muted")], width, hint))
    return lines
