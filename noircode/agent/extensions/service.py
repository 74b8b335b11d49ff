"""Keep each folder's setup fresh, and hand each turn its tools."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cachetools import LRUCache

from noircode.agent.agents import AgentDefinition, pick_agent
from noircode.agent.environments import Environment
from noircode.agent.extensions.extra_tools import ExtraTools
from noircode.agent.extensions.plugin_events import PluginEvents
from noircode.agent.extensions.plugin_loader import PluginLoader
from noircode.agent.extensions.plugins import Plugin
from noircode.agent.extensions.setup import Setup, gather
from noircode.agent.extensions.toolbox import Toolbox
from noircode.config.cached import Watched
from noircode.config.load import Settings, load_settings
from noircode.protocol.sessions import Session
from noircode.providers.network import network_for
from noircode.providers.registry import Providers
from noircode.runtime.model import ToolSpec
from noircode.runtime.turn import Turn
from noircode.tools.builtin import BUILT_IN_TOOLS
from noircode.tools.mcp.servers import McpServers
from noircode.tools.scope import Scope
from noircode.tools.skill import Skill, skill_tool
from noircode.tools.web import web_tool
lazy from noircode.providers.service import tls_context

if TYPE_CHECKING:
    import ssl

FRESH_SECONDS = 0.5  # within a turn, a large collection of files is not looked over at every step
MAX_FOLDERS = 256


@dataclass
class _Cached:
    settings: Settings
    watched: Watched
    setup: Setup
    checked: float


class Extensions:
    def __init__(self, providers: Providers) -> None:
        self.mcp = McpServers(_proxy_and_tls)
        self.events = PluginEvents(self._plugins_in)
        self._providers = providers
        self._loader = PluginLoader()
        self._cache = LRUCache[Path, _Cached](MAX_FOLDERS)
        self._tools = (*BUILT_IN_TOOLS, web_tool(_proxy_and_tls), skill_tool(self._skills_in))

    async def setup(self, location: Path, *, mid_turn: bool = False) -> Setup:
        """A few `stat` calls while nothing changes, so that changes apply without a restart."""
        settings, cached, now = load_settings(location), self._cache.get(location), time.monotonic()
        if cached and cached.settings is settings:
            if mid_turn and now - cached.checked < FRESH_SECONDS:
                return cached.setup
            if cached.watched.unchanged():
                cached.checked = now
                return cached.setup
        watched = Watched()
        loaded = [await self._loader.load(entry, watched) for entry in settings.config.plugins]
        setup = await asyncio.to_thread(gather, location, settings, loaded, watched)
        for plugin in setup.plugins:
            for name, factory in plugin.providers.items():
                self._providers.register(name, factory)
        self.mcp.configure(location, settings.config.mcp, {item.key: item.digest for item in settings.privileges})
        self._cache[location] = _Cached(settings, watched, setup, now)
        return setup

    def toolbox(self, setup: Setup, turn: Turn, scope: Scope, agent: AgentDefinition) -> Toolbox:
        self.events.locate(scope.session_id, scope.location)
        servers = []
        if scope.config.mcp:
            servers = self.mcp.connections(scope.location, scope.project, scope.environment, scope.guard.environment)
        return Toolbox(self._tools, ExtraTools(setup.plugin_tools, servers, agent.offers), agent, turn.session)

    def tool_specs(self, setup: Setup, session: Session) -> list[ToolSpec]:
        """What the session's requests list. It starts no server."""
        agent = pick_agent(setup.agents, session["agent"])
        return [tool.spec for tool in Toolbox(self._tools, ExtraTools({}, (), agent.offers), agent, session).values()]

    async def close(self) -> None:
        await asyncio.gather(self.events.close(), self.mcp.close())

    def _plugins_in(self, location: Path) -> Sequence[Plugin]:
        return cached.setup.plugins if (cached := self._cache.get(location)) else ()

    async def _skills_in(self, location: Path) -> Mapping[str, Skill]:
        return (await self.setup(location)).skills


def _proxy_and_tls(url: str, environment: Environment) -> tuple[str | None, ssl.SSLContext]:
    """The web and MCP servers are reached as providers are."""
    network = network_for(url, environment)
    return network.proxy, tls_context(network.authorities)
