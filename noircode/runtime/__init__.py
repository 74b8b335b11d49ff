"""The durable job runtime and the model loop. Names load on first use: the server needs only some."""

from importlib import import_module
from typing import TYPE_CHECKING

# Loaded now, so that the name `tool` means the decorator and not the module that holds it.
from noircode.runtime.tool import Tool, ToolContext, ToolResult, tool

if TYPE_CHECKING:
    from noircode.runtime.agent import Agent
    from noircode.runtime.channel import Channel, ChannelEvent, DeliveryError, Output, Rejected
    from noircode.runtime.chat import Capability, Memory
    from noircode.runtime.errors import ToolError, TurnFailed
    from noircode.runtime.limits import Limits
    from noircode.runtime.turn import Turn
    from noircode.runtime.worker import WorkerOptions
    from noircode.store import RuntimeStore, postgres_store, sqlite_store

__all__ = [
    "Agent",
    "Capability",
    "Channel",
    "ChannelEvent",
    "DeliveryError",
    "Limits",
    "Memory",
    "Output",
    "Rejected",
    "RuntimeStore",
    "Tool",
    "ToolContext",
    "ToolError",
    "ToolResult",
    "Turn",
    "TurnFailed",
    "WorkerOptions",
    "postgres_store",
    "sqlite_store",
    "tool",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in ("..store", ".errors", ".limits", ".worker", ".channel", ".turn", ".chat", ".agent"):
            if found := getattr(import_module(home, __name__), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
