"""The rules that `always` saved, and why a call is decided as it is."""

from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

from pydantic import Field

from noircode.agent.agents import pick_agent
from noircode.agent.errors import NotFound
from noircode.agent.lineage import ancestors_of
from noircode.config.paths import project_id, project_root
from noircode.config.schema import JUDGED_AS
from noircode.permissions.rules import Verdict, strictest
from noircode.permissions.saved import remove_rule, saved_rules
from noircode.protocol.sessions import Effect, Rule
from noircode.protocol.summary import blank_session
from noircode.server.fields import Name, SessionId
from noircode.server.routing import Routes
from noircode.server.state import App

routes = Routes()


class SavedTimes(TypedDict):
    created: int
    updated: int


class SavedPermission(TypedDict):
    id: str
    projectID: str
    project: str
    action: str
    resource: str
    time: SavedTimes


class SavedQuery(TypedDict):
    projectID: NotRequired[str]


@routes.get("/api/permission/saved")
async def list_saved_rules(query: SavedQuery) -> list[SavedPermission]:
    """Of one project, or of all."""
    rules = [
        SavedPermission(
            id=rule["id"],
            projectID=project_id(Path(rule["project"])),
            project=rule["project"],
            action=rule["action"],
            resource=rule["resource"],
            time={"created": rule["created"], "updated": rule["created"]},
        )
        for rule in saved_rules()
    ]
    return [rule for rule in rules if query.get("projectID") in (None, rule["projectID"])]


@routes.delete("/api/permission/saved/{id}")
async def remove_saved_rule(id: str) -> None:
    if not remove_rule(id):
        raise NotFound(f"There is no saved rule {id}. `noircode permissions list` shows them.")


class Question(TypedDict):
    action: Name
    resource: Annotated[str, Field(max_length=1_000_000, pattern=r"^[^\x00]*$")]
    agent: NotRequired[Name]
    sessionID: NotRequired[SessionId]  # judge it in this session, in place of a new one in the location


class SourcedRule(Rule):
    source: str


class Ruling(TypedDict):
    effect: Effect
    action: str
    resource: str
    reason: str
    rule: SourcedRule | None  # null where a default decided
    save: str | None  # what `always` would save
    auto: bool  # `--auto` would allow it


class Explanation(TypedDict):
    effect: Effect
    sandboxed: bool
    parts: list[Ruling]  # the strictest decides


@routes.post("/api/permission/explain")
async def explain_call(app: App, location: Path, body: Question) -> Explanation:
    """How a call would be decided, and by which rule. Nothing runs."""
    if "sessionID" in body:
        session = await app.sessions.get(body["sessionID"])
    else:
        session = blank_session("ses_explain", 0)
        session.update({"project": str(project_root(location)), "location": {"directory": str(location)}})
    setup = await app.coder.extensions.setup(Path(session["location"]["directory"]))
    session = session.copy()
    session["agent"] = pick_agent(
        setup.agents, body.get("agent") or session["agent"] or setup.settings.config.agent
    ).name
    guard = await app.coder.guard([*await ancestors_of(app.store, session), session], setup, {}, {})
    verdicts = guard.explain(JUDGED_AS.get(body["action"], body["action"]), body["resource"])
    return {"effect": strictest(verdicts).effect, "sandboxed": guard.sandboxed, "parts": list(map(_ruling, verdicts))}


def _ruling(verdict: Verdict) -> Ruling:
    rule, asks = verdict.rule, verdict.effect == "ask"
    return {
        "effect": verdict.effect,
        "action": verdict.action,
        "resource": verdict.resource,
        "reason": verdict.reason,
        "rule": SourcedRule(action=rule.action, resource=rule.resource, effect=rule.effect, source=rule.source)
        if rule
        else None,
        "save": verdict.save if asks else None,
        "auto": verdict.effect == "allow" or (asks and not verdict.firm),
    }
