"""Add up the usage that sessions have recorded."""

import json
import time
from collections.abc import AsyncIterator
from typing import Literal, TypedDict

from noircode.protocol.messages import Json, Tokens
from noircode.protocol.summary import add_tokens, count_tokens
from noircode.store.driver import Driver

Grouping = Literal["day", "model", "project"]
DAY_MS = 86_400_000


class Total(TypedDict):
    name: str
    steps: int
    tokens: Tokens
    cost: float
    unpriced: bool


async def _usage(driver: Driver, since: int) -> AsyncIterator[tuple[int, Json]]:
    """Read a day at a time, so that no turn waits long for the database."""
    recorded = "FROM events WHERE type = 'session.usage.recorded' AND created >= :since"
    while start := (await driver.read(f"SELECT MIN(created) {recorded}", since=since))[0][0]:
        since = start + DAY_MS
        for created, text in await driver.read(
            f"SELECT created, data {recorded} AND created < :end", since=start, end=since
        ):
            # A subagent's own session records the same tokens.
            if (usage := json.loads(text)["data"])["source"] != "subagent":
                yield created, usage


async def totals(driver: Driver, since: int) -> dict[Grouping, list[Total]]:
    groups: dict[Grouping, dict[str, Total]] = {"day": {}, "model": {}, "project": {}}
    projects: dict[str, str] = {}
    async for created, usage in _usage(driver, since):
        if (session_id := usage["sessionID"]) not in projects:
            rows = await driver.read("SELECT data FROM conversations WHERE id = :id", id=session_id)
            projects[session_id] = json.loads(rows[0][0])["project"] if rows else "(deleted)"
        day = time.strftime("%Y-%m-%d", time.localtime(created / 1000))
        names = (day, f"{usage['model']['providerID']}/{usage['model']['id']}", projects[session_id])
        for group, name in zip(groups.values(), names, strict=True):
            if name not in group:
                group[name] = {"name": name, "steps": 0, "tokens": count_tokens(), "cost": 0.0, "unpriced": False}
            total = group[name]
            total["steps"] += usage["source"] == "step"
            total["tokens"] = add_tokens(total["tokens"], usage["tokens"])
            total["cost"] += usage["cost"] or 0.0
            total["unpriced"] |= usage["cost"] is None
    return {kind: [group[name] for name in sorted(group)] for kind, group in groups.items()}
