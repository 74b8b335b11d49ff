"""Gather all that applies in one folder: settings, plugins, and Markdown files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from noircode.agent.agents import BUILT_IN, AgentDefinition
from noircode.agent.extensions.commands import BUILT_IN_COMMANDS, Command, load_commands
from noircode.agent.extensions.custom_agents import load_agents
from noircode.agent.extensions.markdown_files import MarkdownFiles
from noircode.agent.extensions.plugins import Plugin
from noircode.agent.extensions.skills import load_skills
from noircode.config.cached import Watched
from noircode.config.load import Settings
from noircode.runtime.tool import Tool
from noircode.tools.scope import Scope
from noircode.tools.skill import Skill


@dataclass(frozen=True)
class Setup:
    settings: Settings  # with the plugins' policies, and a warning for each thing that was skipped
    agents: Mapping[str, AgentDefinition]
    skills: Mapping[str, Skill]
    commands: Mapping[str, Command]
    plugins: Sequence[Plugin]
    plugin_tools: Mapping[str, Tool[Any, Scope]]


def gather(location: Path, settings: Settings, loaded: Sequence[Plugin | str], watched: Watched) -> Setup:
    """Later definitions replace earlier ones: built in, plugins, the user's, the project's."""
    plugins = [plugin for plugin in loaded if isinstance(plugin, Plugin)]
    settings = _with_rules_of(plugins, settings)
    files = MarkdownFiles(location, settings, watched)
    skills = load_skills(files)
    agents = load_agents(files, BUILT_IN | {name: agent for p in plugins for name, agent in p.agents.items()})
    commands = {command.name: command for command in BUILT_IN_COMMANDS}
    commands |= {name: command for p in plugins for name, command in p.commands.items()}
    commands |= load_commands(files, skills.values())
    warnings = (*settings.warnings, *(problem for problem in loaded if isinstance(problem, str)), *files.warnings)
    tools = {name: tool for plugin in plugins for name, tool in plugin.tools.items()}
    return Setup(replace(settings, warnings=warnings), agents, skills, commands, plugins, tools)


def _with_rules_of(plugins: Sequence[Plugin], settings: Settings) -> Settings:
    config = settings.config
    rules = {
        "policies": [*config.policies, *(policy for plugin in plugins for policy in plugin.policies)],
        "permissions": [*(rule for plugin in plugins for rule in plugin.defaults), *config.permissions],
    }
    return replace(settings, config=config.model_copy(update=rules))
