"""The sessions above a subagent's."""

from collections.abc import Sequence
from typing import cast

from noircode.protocol.sessions import Rule, Session
from noircode.store.contract import RuntimeStore


async def ancestors_of(store: RuntimeStore, session: Session) -> list[Session]:
    """The root first."""
    parent = "parentID" in session and cast(Session | None, await store.load_conversation(session["parentID"]))
    return [*await ancestors_of(store, parent), parent] if parent else []


def inherited_rules(by_agent: Sequence[Sequence[Rule]]) -> list[Rule]:
    """The last agent's rules, under those of the agents above it. What it denies itself stays denied."""
    *above, own = by_agent
    ruling = [rule for rules in reversed(above) for rule in rules]
    return [*own, *ruling, *(rule for rule in own if ruling and rule["effect"] == "deny")]
