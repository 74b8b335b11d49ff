"""The sessions above a subagent's."""

from typing import cast

from noircode.protocol.sessions import Session
from noircode.store.contract import RuntimeStore


async def ancestors_of(store: RuntimeStore, session: Session) -> list[Session]:
    """The root first."""
    parent = "parentID" in session and cast(Session | None, await store.load_conversation(session["parentID"]))
    return [*await ancestors_of(store, parent), parent] if parent else []
