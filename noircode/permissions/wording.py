"""What the user is asked, and what the model is told of a refusal."""

import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from noircode.permissions.rules import Verdict
    from noircode.protocol.messages import Json
    from noircode.store.contract import Approval


def _describe(verdict: Verdict) -> str:
    resource = verdict.resource if len(verdict.resource) <= 200 else f"{verdict.resource[:200]}…"
    return f"{verdict.action} `{resource}`: {verdict.reason}"


def request_for(asks: list[Verdict], metadata: Json) -> Json:
    """One prompt for everything that the call needs, named for its weightiest part."""
    lead = max(asks, key=lambda verdict: (verdict.action.startswith("shell"), "." in verdict.action))
    single = len({(verdict.action, verdict.reason) for verdict in asks}) == 1
    reasons = [lead.reason[0].upper() + lead.reason[1:]] if single else map(_describe, asks)
    request: Json = {
        "action": lead.action,
        "resources": list(dict.fromkeys(verdict.resource for verdict in asks)),
        "message": "\n".join(f"{reason}." for reason in dict.fromkeys(reasons)),
        "metadata": {key: value for key, value in metadata.items() if key != "rules"},
    }
    if all(verdict.save for verdict in asks):
        rules = dict.fromkeys((verdict.action, verdict.save) for verdict in asks)
        request["save"] = list(dict.fromkeys(resource for _, resource in rules))
        request["metadata"]["rules"] = [{"action": action, "resource": save} for action, save in rules]
    return request


def denied(verdict: Verdict) -> str:
    return f"Not permitted: {_describe(verdict)}. Do not try to reach the same end another way."


def unattended(asks: list[Verdict]) -> str:
    patterns = ((verdict.action, verdict.save or verdict.resource) for verdict in asks)
    rules = dict.fromkeys(f"{action}:{pattern if len(pattern) < 500 else '*'}" for action, pattern in patterns)
    flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in rules)
    return (
        f"This needs approval, and nobody is here to give it: {_describe(asks[0])}. "
        f"Go on without it if you can, and say so. The user can permit it with {flags}"
    )


def rejected(approval: Approval) -> str:
    if approval.decision is None:
        return f"The request for approval is {approval.status}."
    reason = approval.decision.get("message")
    advice = f"They said: {reason}" if reason else "Do not retry it; ask what they would like instead."
    return f"The user rejected this call. {advice}"
