"""The tools of one session. The list that the model sees never changes, so that its prompt stays cached.

A few extra tools that are there at the first request join the list, and their specs are kept on disk.
All others can be called without being listed.
"""

import asyncio
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from noircode.agent.agents import AgentDefinition
from noircode.agent.extensions.extra_tools import ExtraTools
from noircode.config.paths import data_folder
from noircode.config.private import write_private
from noircode.protocol.sessions import Session
from noircode.providers.tools import digest
from noircode.runtime.model import ToolSpec
from noircode.runtime.tool import Tool
from noircode.runtime.turn import Turn
from noircode.tools.scope import Scope
lazy from noircode.tools.mcp.client import is_portable

MAX_LISTED = 32
MAX_LISTED_BYTES = 16_000
GRACE_SECONDS = 1.5  # from a server's start: what a session's first request waits for it at most


class Toolbox(Mapping[str, Tool[Any, Scope]]):
    def __init__(
        self, built_in: Sequence[Tool[Any, Scope]], extras: ExtraTools, agent: AgentDefinition, session: Session
    ) -> None:
        self.extras, self.agent = extras, agent
        self._reserved = {tool.name for tool in built_in}
        self._listed = {tool.name: tool for tool in built_in if agent.offers(tool.name)}
        if agent.tools is None or not self._reserved.issuperset(agent.tools):
            self._listed |= {tool.name: tool for tool in extras.find_and_call_tools()}
        self._reserved |= self._listed.keys()
        self._list_pinned(session)

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)

    def __getitem__(self, name: str) -> Tool[Any, Scope]:
        if name not in self._listed and name not in self._reserved and self.extras.may_have(name):
            return self.extras.stand_in(ToolSpec(name, "", {}))
        return self._listed[name]

    async def pin(self, turn: Turn) -> None:
        """Before a session's first request, add the extra tools to its list for good, if they are few."""
        extras = self.extras
        if not (extras.connections or extras.plugin_tools) or "tools" in turn.session["metadata"]:
            return
        if any(message["type"] in ("assistant", "compaction") for message in turn.messages):
            return
        now = time.monotonic()
        await asyncio.gather(*(server.wait(server.started + GRACE_SECONDS - now) for server in extras.connections))
        specs = [tool.spec for name, tool in extras.available().items() if name not in self._reserved]
        if len(specs) > MAX_LISTED or len(json.dumps(specs)) > MAX_LISTED_BYTES:
            return
        if specs := [spec for spec in specs if spec.name in extras.plugin_tools or _is_portable(spec)]:
            text = json.dumps(specs)
            if not (file := _pinned_file(digest(text))).exists():
                await asyncio.to_thread(write_private, file, text)
            turn.emit("session.metadata.updated", metadata={"tools": file.stem})
            self._list_pinned(turn.session)

    def _list_pinned(self, session: Session) -> None:
        if pinned := session["metadata"].get("tools"):
            specs = [spec for spec in _pinned_specs(str(pinned)) if self.agent.offers(spec.name)]
            self._listed |= {spec.name: self.extras.stand_in(spec) for spec in specs}


def _is_portable(spec: ToolSpec) -> bool:
    return is_portable(spec.parameters)


def _pinned_file(name: str) -> Path:
    return data_folder() / "tool-lists" / f"{Path(name).name}.json"


@lru_cache(maxsize=64)
def _pinned_specs(name: str) -> list[ToolSpec]:
    """A session from another machine has no such file, and finds its tools on demand."""
    try:
        return [ToolSpec(*spec) for spec in json.loads(_pinned_file(name).read_bytes())]
    except OSError, ValueError:
        return []
