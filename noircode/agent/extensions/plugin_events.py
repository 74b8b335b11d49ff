"""Hand each session's events to the plugins of its folder, without holding up its turn."""

import asyncio
import copy
import logging
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from cachetools import LRUCache

from noircode.agent.extensions.plugins import Plugin
from noircode.protocol.events import Event

logger = logging.getLogger(__name__)
MAX_BACKLOG = 10_000  # of one plugin; past this its oldest events are dropped
MAX_EARLY = 256
MAX_SESSIONS = 1_000  # One that is forgotten is located again at its next turn.
CLOSE_SECONDS = 2


class PluginEvents:
    def __init__(self, plugins_in: Callable[[Path], Sequence[Plugin]]) -> None:
        self._plugins_in = plugins_in
        self._locations = LRUCache[str, Path](MAX_SESSIONS)
        self._early: deque[Event] = deque(maxlen=MAX_EARLY)  # of sessions whose folder is not known yet
        self._backlogs: dict[Plugin, tuple[deque[Event], asyncio.Task[None]]] = {}

    def observe(self, event: Event) -> None:
        session_id = event["data"]["sessionID"]
        if event["type"] == "session.created" and (directory := event["data"].get("location", {}).get("directory")):
            self._locations[session_id] = Path(directory)
        if (location := self._locations.get(session_id)) is None:
            self._early.append(event)
            return
        for plugin in self._plugins_in(location):
            if event["type"] in plugin.listeners:
                if plugin not in self._backlogs:
                    self._backlogs[plugin] = deque(maxlen=MAX_BACKLOG), asyncio.create_task(self._deliver(plugin))
                self._backlogs[plugin][0].append(copy.deepcopy(event))
        if event["type"] == "session.deleted":
            del self._locations[session_id]

    def locate(self, session_id: str, location: Path) -> None:
        """For a session that is older than this server."""
        known = session_id in self._locations
        self._locations[session_id] = location
        for _ in range(0 if known else len(self._early)):
            self.observe(self._early.popleft())

    async def close(self) -> None:
        if tasks := [task for _, task in self._backlogs.values()]:
            for task in (await asyncio.wait(tasks, timeout=CLOSE_SECONDS))[1]:
                task.cancel()

    async def _deliver(self, plugin: Plugin) -> None:
        backlog = self._backlogs[plugin][0]
        try:
            while backlog:
                event = backlog.popleft()
                for listener in plugin.listeners[event["type"]]:
                    try:
                        await listener(event)
                    except Exception, SystemExit:
                        logger.exception("A plugin's listener failed on %s", event["type"])
        finally:
            del self._backlogs[plugin]
