"""A session is named after its first prompt at once, and by the model once a turn has ended."""

import asyncio
import logging
import re
from pathlib import Path

from noircode.agent import prompts
from noircode.agent.background import Background
from noircode.agent.budget import budget_of
from noircode.agent.sessions import Sessions
from noircode.agent.summaries import complete
from noircode.config.section import ConfigError
from noircode.protocol.events import Event
from noircode.protocol.models import parse_model
from noircode.protocol.sessions import Session
from noircode.protocol.summary import as_title
from noircode.protocol.text import clip
from noircode.runtime.model import ModelError, ModelRequest, UserTurn

logger = logging.getLogger(__name__)
DELAY_SECONDS = 1  # A script's next command, or a local model's next prompt, goes first.
MAX_OUTPUT = 1_000  # Reasoning counts toward it.


class Titles:
    def __init__(self, sessions: Sessions, background: Background) -> None:
        self._sessions, self._background = sessions, background
        self._one_at_a_time = asyncio.Lock()

    def observe(self, event: Event) -> None:
        if event["type"] == "session.execution.succeeded":
            self._background.start(self._name(event["data"]["sessionID"]))

    async def _untitled(self, session_id: str) -> Session | None:
        session = await self._sessions.find(session_id)
        return session if session and "model" in session and session["metadata"].get("draftTitle") else None

    async def _name(self, session_id: str) -> None:
        await asyncio.sleep(DELAY_SECONDS)
        async with self._one_at_a_time:
            if session := await self._untitled(session_id):
                try:
                    title = await self._ask(session)
                except (ModelError, ConfigError, ValueError) as error:
                    logger.info("No title for %s: %s", session_id, error)
                    title = ""
                if await self._untitled(session_id):
                    await self._sessions.record(session_id, "session.renamed", title=title or session["title"])

    async def _ask(self, session: Session) -> str:
        coder, directory = self._sessions.coder, Path(session["location"]["directory"])
        config = (await coder.extensions.setup(directory)).settings.config
        asked = await anext(
            (m["text"] async for m in self._sessions.catalog.messages(session["id"]) if m["type"] == "user"), ""
        )
        if not asked or session["cost"] >= (budget_of(session, config, {}) or float("inf")):
            return ""
        ref = parse_model(config.small_model) if config.small_model else session["model"]
        model = await coder.providers.model(ref, config, coder.environments.at(directory))
        prompt = UserTurn([{"type": "text", "text": f"<request>\n{clip(asked, 2000)}\n</request>\n{prompts.TITLE}"}])
        text, finish = await complete(model, ModelRequest("", [prompt], max_output=MAX_OUTPUT), lambda _: None)
        usage = {"model": ref, "tokens": finish.tokens, "cost": finish.cost}
        await self._sessions.record(session["id"], "session.usage.recorded", source="title", **usage)
        line = re.sub(r"(?s)<think>.*?(</think>|$)", "", text).strip().partition("\n")[0]
        return as_title(re.sub(r"(?i)^\W*title\W*:", "", line).strip("#*\"'`. "))
