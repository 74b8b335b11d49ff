"""What a folder adds to the built-in agent: skills, agents, commands, plugins and MCP servers."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from noircode.agent.agents import AgentDefinition, pick_agent
from noircode.agent.environments import Environment
from noircode.agent.extras import Extras
from noircode.agent.plugin_events import PluginEvents
from noircode.agent.plugin_loader import PluginLoader
from noircode.agent.plugins import Plugin
from noircode.agent.setup import Setup, gather
from noircode.agent.skills import listing, skill_list
from noircode.agent.toolbox import Toolbox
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
from noircode.tools.skill import Skill, active_skills, skill_tool
from noircode.tools.web import web_tool

if TYPE_CHECKING:
    import ssl

__all__ = ["Extensions", "Setup", "extension_sections"]

logger = logging.getLogger(__name__)
FRESH_SECONDS = 0.5  # within a turn, a large collection of files is not looked over at every step
MAX_FOLDERS = 256


@dataclass
class _Known:
    settings: Settings
    watched: Watched
    setup: Setup
    checked: float


class Extensions:
    def __init__(self, providers: Providers) -> None:
        self.mcp = McpServers(_route)
        self.events = PluginEvents(self._plugins_in)
        self._providers = providers
        self._loader = PluginLoader()
        self._known: dict[Path, _Known] = {}
        self._tools = (*BUILT_IN_TOOLS, web_tool(_route), skill_tool(self._skills_in))

    async def setup(self, location: Path, *, mid_turn: bool = False) -> Setup:
        """A few `stat` calls while nothing changes, so that changes apply without a restart."""
        settings, known, now = load_settings(location), self._known.get(location), time.monotonic()
        if known and known.settings is settings:
            if mid_turn and now - known.checked < FRESH_SECONDS:
                return known.setup
            if known.watched.unchanged():
                known.checked = now
                return known.setup
        watched = Watched()
        loaded = [await self._loader.load(entry, watched) for entry in settings.config.plugins]
        setup = await asyncio.to_thread(gather, location, settings, loaded, watched)
        for plugin in setup.plugins:
            for name, factory in plugin.providers.items():
                self._providers.register(name, factory)
        self.mcp.configure(location, settings.config.mcp)
        self._known.pop(location, None)
        self._known[location] = _Known(settings, watched, setup, now)
        if len(self._known) > MAX_FOLDERS:
            del self._known[next(iter(self._known))]
        return setup

    def toolbox(self, setup: Setup, turn: Turn, scope: Scope, agent: AgentDefinition) -> Toolbox:
        self.events.locate(scope.session_id, scope.location)
        servers = []
        if scope.config.mcp:
            servers = self.mcp.connections(scope.location, scope.project, scope.environment, scope.guard.environment)
        return Toolbox(self._tools, Extras(setup.plugin_tools, servers, agent.offers), agent, turn.session)

    def tool_specs(self, setup: Setup, session: Session) -> list[ToolSpec]:
        """What the session's requests list. It starts no server."""
        agent = pick_agent(setup.agents, session["agent"])
        return [tool.spec for tool in Toolbox(self._tools, Extras({}, (), agent.offers), agent, session).values()]

    async def close(self) -> None:
        await asyncio.gather(self.events.close(), self.mcp.close())

    def _plugins_in(self, location: Path) -> Sequence[Plugin]:
        return known.setup.plugins if (known := self._known.get(location)) else ()

    async def _skills_in(self, location: Path) -> Mapping[str, Skill]:
        return (await self.setup(location)).skills


def extension_sections(setup: Setup, turn: Turn, tools: Toolbox) -> dict[str, str]:
    """More instructions, by name."""
    sections = {}
    if "skill" in tools:
        sections["skills"] = skill_list(setup.skills.values())
    if "subagent" in tools:
        agents = {name: agent.description for name, agent in setup.agents.items() if agent.mode != "primary"}
        sections["subagents"] = listing("Agents, for the subagent tool:", agents)
    if "find_tools" in tools:
        sections["more tools"] = tools.extras.summary(list(tools))
    for plugin in setup.plugins:
        for name, text in plugin.prompts.items():
            try:
                sections[f"plugin {name}"] = str((text(turn.session) if callable(text) else text) or "")
            except (Exception, SystemExit):
                logger.exception("The prompt module %s failed", name)
    for id in (*tools.agent.skills, *active_skills(turn.session)):
        if skill := setup.skills.get(id):
            sections[f"skill {id}"] = skill.instructions
    return sections


def _route(url: str, environment: Environment) -> tuple[str | None, ssl.SSLContext]:
    """The web and MCP servers are reached as providers are."""
    from noircode.providers.service import tls_context

    network = network_for(url, environment)
    return network.proxy, tls_context(network.authorities)
