"""What a coding tool may reach: the `deps` of its context, made afresh each time a turn runs."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from noircode.runtime.tool import ToolContext, ToolResult

if TYPE_CHECKING:
    from noircode.config.schema import Config
    from noircode.protocol.sessions import TurnOptions
    from noircode.tools.guard import Guard
    from noircode.tools.shells import Shells


class Recorder(Protocol):
    """Undo's view of a file tool."""

    async def before_write(self, *paths: Path) -> None:
        """Durably keep the present state of real paths that are about to change, appear or go."""


class Delegate(Protocol):
    async def run(self, context: Context, agent: str, description: str, prompt: str) -> ToolResult:
        """A child session's answer. Parks the turn until there is one."""


@dataclass
class Scope:
    session_id: str
    location: Path
    project: Path
    environment: Mapping[str, str]  # the client's, secrets included: commands get `guard.environment`
    config: Config
    options: TurnOptions
    outputs: Path  # where this session's long outputs are saved for paging; made on first use
    guard: Guard
    recorder: Recorder
    shells: Shells
    subagents: Delegate

    def resolve(self, path: str) -> Path:
        """Where a path from the model points, before symlinks are followed."""
        if path == "~" or path.startswith("~/"):
            return Path(self.environment.get("HOME") or Path.home(), path[2:])
        found = self.location / path
        # In the sandbox /tmp is the session's own. A name that the host's does not have means that one.
        in_temp = self.guard.sandboxed and found.parts[:2] == ("/", "tmp") and len(found.parts) > 2
        if in_temp and sys.platform == "linux" and not os.path.lexists(Path(*found.parts[:3])):
            return self.outputs.joinpath(*found.parts[1:])
        return found

    def display(self, path: Path) -> str:
        if path.is_relative_to(self.outputs / "tmp") and sys.platform == "linux":
            return str("/" / path.relative_to(self.outputs))
        return str(path.relative_to(self.location) if path.is_relative_to(self.location) else path)


type Context = ToolContext[Scope]
