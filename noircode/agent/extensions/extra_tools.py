"""The tools that plugins and MCP servers add, and the two through which the model finds and calls any of them."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import TypeAdapter

from noircode.protocol.messages import Json
from noircode.protocol.text import clip
from noircode.providers.tools import portable_name
from noircode.runtime.errors import ToolError
from noircode.runtime.model import ToolSpec
from noircode.runtime.schema import tool_schema
from noircode.runtime.tool import Tool, ToolResult
from noircode.tools.arguments import OR_AS_TEXT, Arguments, Name
from noircode.tools.mcp.connection import Connection
from noircode.tools.scope import Context, Scope

MAX_FOUND = 8
FIND_SECONDS = 10  # spent waiting for servers that are starting
NAMES_BYTES = 1600  # of the instructions, however many tools there are
INSTRUCTIONS_BYTES = 2000  # of one server's


class FindInput(Arguments):
    query: Name = ""


class CallInput(Arguments):
    name: Name
    arguments: Annotated[Json, OR_AS_TEXT] = {}


_parameters = cache(lambda input: tool_schema(TypeAdapter(input)))


@dataclass(frozen=True)
class ExtraTools:
    plugin_tools: Mapping[str, Tool[Any, Scope]]
    connections: Sequence[Connection]
    offers: Callable[[str], bool]

    def available(self) -> dict[str, Tool[Any, Scope]]:
        """The tools that the agent may use, of plugins and of the servers that have listed theirs."""
        sources = (*(connection.tools for connection in self.connections), self.plugin_tools)
        return {name: tool for source in sources for name, tool in source.items() if self.offers(name)}

    def may_have(self, name: str) -> bool:
        return self.offers(name) and (name in self.plugin_tools or bool(self._servers_of(name)))

    def stand_in(self, spec: ToolSpec) -> Tool[Json, Scope]:
        """A tool that is looked up when it is called, since its server may be starting or gone."""

        async def check(arguments: Json, context: Context) -> None:
            await self._check(CallInput(name=spec.name, arguments=arguments), context)

        async def run(arguments: Json, context: Context) -> ToolResult:
            return await self._run(CallInput(name=spec.name, arguments=arguments), context)

        parameters = spec.parameters or {"type": "object"}
        return Tool(spec.name, spec.description, dict[str, Any], run, check=check, parameters=parameters)

    def find_and_call_tools(self) -> tuple[Tool[FindInput, Scope], Tool[CallInput, Scope]]:
        find, call = "Search MCP and plugin tools by keywords.", "Call a tool from find_tools."
        return (
            Tool("find_tools", find, FindInput, self._find, retry="safe", parameters=_parameters(FindInput)),
            Tool("call_tool", call, CallInput, self._run, check=self._check, parameters=_parameters(CallInput)),
        )

    def summary(self, listed: Sequence[str]) -> str:
        """What the model should know of the tools beyond those in its list."""
        groups = {"plugins": self.plugin_tools} | {server.name: server.tools for server in self.connections}
        unlisted = {
            group: [name for name in tools if name not in listed and self.offers(name)]
            for group, tools in groups.items()
        }
        waiting = {server.name for server in self.connections if not server.tools and server.status != "connected"}
        shown = {group: names for group, names in unlisted.items() if names or group in waiting}
        lines = []
        for group, names in shown.items():
            sample = ", ".join(names)[: NAMES_BYTES // len(shown) + 1]
            sample = sample if sample == ", ".join(names) else f"{sample.rpartition(', ')[0]} … ({len(names)} tools)"
            lines.append(f"- {group}: {sample or 'not connected yet'}")
        parts = ["\n".join(["More tools, for find_tools and call_tool:", *lines])] if lines else []
        in_list = [server for server in self.connections if not server.tools.keys().isdisjoint(listed)]
        return "\n\n".join(parts + _instructions(in_list))

    def _servers_of(self, name: str) -> list[Connection]:
        return [server for server in self.connections if name.startswith(f"{server.name}_")]

    async def _resolve(self, name: str) -> Tool[Any, Scope]:
        if name not in self.plugin_tools and self.offers(name):
            servers = self._servers_of(name)
            for server in [server for server in servers if name in server.tools] or servers:
                await server.ready()
        available = self.available()
        if tool := available.get(name) or next(
            (available[real] for real in available if portable_name(real) == name), None
        ):
            return tool
        raise ToolError(f"There is no tool {name!r} among those of MCP servers and plugins. Use find_tools.")

    async def _check(self, input: CallInput, context: Context) -> None:
        tool = await self._resolve(input.name)
        if tool.check:
            await tool.check(tool.parse(input.arguments), context)

    async def _run(self, input: CallInput, context: Context) -> ToolResult:
        tool = await self._resolve(input.name)
        try:
            return tool.present(await tool.run(tool.parse(input.arguments), context))
        except SystemExit:
            raise ToolError(f"{tool.name} tried to end the server.") from None

    async def _find(self, input: FindInput, context: Context) -> ToolResult:
        for server in self.connections:
            server.start()
        words = set(re.findall(r"[^\W_]+", input.query.lower()))
        starting = [server for server in self.connections if server.status == "pending"]
        if not self._matches(words) or any(server.name.lower() in input.query.lower() for server in starting):
            await asyncio.gather(*(server.wait(FIND_SECONDS) for server in starting))
        found = self._matches(words)
        shown, rest = found[:MAX_FOUND], [tool.name for tool in found[MAX_FOUND:]]
        parts = [f"{t.name}: {t.description}\n{json.dumps(t.spec.parameters, ensure_ascii=False)}" for t in shown]
        parts = parts or [f"No tool matches. There are {len(self.available())}; an empty query names them."]
        parts += [f"Also: {clip(', '.join(rest), 8000)}"] if rest else []
        parts += _instructions([server for server in self.connections if any(t.name in server.tools for t in shown)])
        parts += [f"{s.name}: {s.error or 'still starting'}" for s in self.connections if s.status != "connected"]
        return ToolResult("\n\n".join(parts), {"count": len(found)})

    def _matches(self, words: set[str]) -> list[Tool[Any, Scope]]:
        def score(tool: Tool[Any, Scope]) -> int:
            name, description = tool.name.lower(), tool.description.lower()
            whole = len(words.intersection(re.findall(r"[^\W_]+", name)))
            return 2 * whole + sum(2 * (word in name) + (word in description) for word in words)

        return sorted((tool for tool in self.available().values() if score(tool) or not words), key=score, reverse=True)


def _instructions(servers: Sequence[Connection]) -> list[str]:
    with_instructions = (server for server in servers if server.instructions.strip())
    return [
        f"The MCP server {s.name} says:\n{clip(s.instructions.strip(), INSTRUCTIONS_BYTES)}" for s in with_instructions
    ]
