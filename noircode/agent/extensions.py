"""What a folder adds to the built-in agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from noircode.agent.agents import BUILT_IN, AgentDefinition
from noircode.agent.environments import Environment
from noircode.config.load import Settings, load_settings
from noircode.runtime.tool import Tool
from noircode.runtime.turn import Turn
from noircode.tools.builtin import BUILT_IN_TOOLS
from noircode.tools.scope import Scope


@dataclass(frozen=True)
class Setup:
    """All that applies in one folder."""

    settings: Settings
    agents: Mapping[str, AgentDefinition] = field(default_factory=lambda: BUILT_IN)


class Extensions:
    async def setup(self, location: Path) -> Setup:
        """Cheap enough to call on every step, so that changes apply without a restart."""
        return Setup(load_settings(location))

    async def tools(self, setup: Setup, location: Path, environment: Environment) -> list[Tool[Any, Scope]]:
        return list(BUILT_IN_TOOLS)

    async def sections(self, setup: Setup, turn: Turn) -> dict[str, str]:
        """More instructions, by name."""
        return {}

    async def close(self) -> None:
        pass
