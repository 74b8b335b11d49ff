"""What fills a session's window, and what sessions have cost."""

from collections import Counter
from pathlib import Path
from typing import Annotated, TypedDict

from pydantic import Field

from noircode.agent.budget import budget_of
from noircode.agent.window import Window, message_tokens, text_tokens, tool_tokens
from noircode.protocol.ids import now_ms
from noircode.protocol.messages import Message, Tokens
from noircode.protocol.sessions import Session
from noircode.protocol.summary import cache_hit_rate
from noircode.protocol.transcript import Transcript
from noircode.runtime.history import in_context, load_context
from noircode.server.routing import Routes
from noircode.server.state import App
from noircode.store.usage import DAY_MS, Grouping, Total, totals

routes = Routes()
_LABELS = {"system": "Instructions", "compaction": "Summary", "user": "Prompts", "shell": "Prompts"}


class WindowPart(TypedDict):
    label: str
    tokens: int


class Usage(TypedDict):
    limit: int
    compactAt: int
    used: int
    parts: list[WindowPart]  # estimates, scaled to add up to `used`
    tokens: Tokens
    cacheHitRate: float | None
    cost: float
    unpriced: bool
    budget: float | None


def _estimates(context: list[Message]) -> Counter[str]:
    parts: Counter[str] = Counter()
    for message in context:
        size = message_tokens(message)
        if message["type"] == "assistant":
            said = min(size, sum(text_tokens(block["text"]) for block in message["content"] if block["type"] != "tool"))
            parts.update({"Replies": said, "Tool calls and results": size - said})
        else:
            parts[_LABELS.get(message["type"], "Instructions")] += size
    return parts


@routes.get("/api/session/{sessionID}/usage")
async def usage(app: App, session: Session) -> Usage:
    """Tokens and cost include subagents, titles and summaries."""
    coder, location = app.coder, Path(session["location"]["directory"])
    setup, environment = await coder.extensions.setup(location), coder.environments.at(location)
    config, transcript = setup.settings.config, Transcript(session)
    ref = session.get("model") or await coder.providers.default(config, environment)
    tools = coder.extensions.tool_specs(setup, session)
    window = Window((await coder.providers.model(ref, config, environment)).info, tools)
    await load_context(app.store, transcript)
    context = in_context(transcript.messages)
    used, parts = window.used(context), Counter({"Tool definitions": tool_tokens(tools)})
    parts.update(_estimates(context))
    return {
        "limit": window.model.context,
        "compactAt": window.trigger,
        "used": used,
        "parts": [{"label": label, "tokens": size * used // parts.total()} for label, size in parts.items() if size],
        "tokens": session["tokens"],
        "cacheHitRate": cache_hit_rate(session["tokens"]),
        "cost": session["cost"],
        "unpriced": session["unpriced"],
        "budget": budget_of(session, config, {}),
    }


class StatsQuery(TypedDict, total=False):
    days: Annotated[int, Field(ge=1, le=36_500)]


@routes.get("/api/stats")
async def stats(app: App, query: StatsQuery) -> dict[Grouping, list[Total]]:
    """Usage by day, model and project, over the last 30 days unless `days` says otherwise."""
    return await totals(app.store.driver, now_ms() - query.get("days", 30) * DAY_MS)
