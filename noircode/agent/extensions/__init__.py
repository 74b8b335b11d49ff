"""What a folder adds to the built-in agent: skills, agents, commands, plugins and MCP servers.

Start at `service.py`. `Extensions.setup` gathers a folder's Markdown files and plugins into a `Setup`. From it a
turn gets its `Toolbox` and more sections of instructions, and carries out the slash commands among its prompts.
"""

from noircode.agent.extensions.commands import Command, expand
from noircode.agent.extensions.invocations import carry_out_commands
from noircode.agent.extensions.plugins import Plugin
from noircode.agent.extensions.sections import extension_sections
from noircode.agent.extensions.service import Extensions
from noircode.agent.extensions.setup import Setup
from noircode.agent.extensions.toolbox import Toolbox

__all__ = ["Command", "Extensions", "Plugin", "Setup", "Toolbox", "carry_out_commands", "expand", "extension_sections"]
