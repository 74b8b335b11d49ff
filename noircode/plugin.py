"""All that a plugin imports.

from noircode.plugin import Plugin

plugin = Plugin()
plugin.policy("shell", "terraform destroy *")
"""

from noircode.agent.agents import AgentDefinition
from noircode.agent.extensions import Plugin
from noircode.protocol.events import Event
from noircode.protocol.messages import ModelRef
from noircode.protocol.sessions import Rule, Session
from noircode.protocol.summary import count_tokens
from noircode.runtime.errors import ToolError
from noircode.runtime.model import (
    Arguments,
    Call,
    Finish,
    Model,
    ModelError,
    ModelInfo,
    ModelRequest,
    Part,
    Reasoning,
    Text,
    UserTurn,
    result_of,
)
from noircode.runtime.tool import ToolResult
from noircode.tools.scope import Context

__all__ = [
    "AgentDefinition",
    "Arguments",
    "Call",
    "Context",
    "Event",
    "Finish",
    "Model",
    "ModelError",
    "ModelInfo",
    "ModelRef",
    "ModelRequest",
    "Part",
    "Plugin",
    "Reasoning",
    "Rule",
    "Session",
    "Text",
    "ToolError",
    "ToolResult",
    "UserTurn",
    "count_tokens",
    "result_of",
]
