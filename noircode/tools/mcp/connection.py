"""One server over time: starting, connected, lost, and started again."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from noircode.protocol.messages import Json
from noircode.protocol.text import printable
from noircode.runtime.errors import ToolError
from noircode.runtime.tool import Tool, ToolResult
from noircode.tools.mcp.remote import Lost, RemoteTool
from noircode.tools.mcp.target import Target
from noircode.tools.scope import Context, Scope
from noircode.tools.web import Route
from noircode.workspace.watcher import Watcher

if TYPE_CHECKING:
    from noircode.tools.mcp.client import Link

Status = Literal["pending", "connected", "failed", "needs_auth"]
START_SECONDS = 120  # `npx` and `docker` may have to download it first
LEAST_WAIT_SECONDS = 15  # of a call for its server to start


class Connection:
    def __init__(self, name: str, target: Target, watcher: Watcher, route: Route) -> None:
        self.name, self.target, self._watcher, self._route = name, target, watcher, route
        self.status: Status = "pending"
        self.error = self.instructions = ""
        self.tools: dict[str, Tool[Json, Scope]] = {}  # as last listed, under the names that rules see
        self.started = self.used = time.monotonic()
        self.calls = 0  # that are running
        self._link: Link | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._settled, self._changed = asyncio.Event(), asyncio.Event()
        self._serving: asyncio.Task[None] | None = None

    def start(self) -> None:
        """In the background, unless it is up or on its way."""
        if self._serving is None:
            self.status, self.started = "pending", time.monotonic()
            self._settled.clear()
            self._serving = asyncio.create_task(self._serve())
            self._tasks.add(self._serving)
            self._serving.add_done_callback(self._tasks.discard)

    async def wait(self, seconds: float) -> None:
        """Until it is connected or has failed, but no longer than this."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._settled.wait()

    async def ready(self) -> Link:
        self.start()
        await self.wait(max(self.target.timeout_ms / 1000, LEAST_WAIT_SECONDS))
        if self._link is None:
            raise ToolError(f"The MCP server {self.name} is not available. {self.error or 'It is still starting.'}")
        return self._link

    async def close(self) -> None:
        self._drop(Lost("It was stopped."))
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _drop(self, why: Lost) -> None:
        self.status = "needs_auth" if why.needs_auth else "failed"
        self.error = printable(f"{why} Run `noircode mcp auth {self.name}`." if why.needs_auth else str(why))
        if self._serving and self._serving is not asyncio.current_task():
            self._serving.cancel()
        self._link = self._serving = None
        self._settled.set()

    async def _serve(self) -> None:
        try:
            if self.target.problem:
                raise Lost(self.target.problem)
            client = await asyncio.to_thread(import_module, "noircode.tools.mcp.client")
            async with asyncio.timeout(START_SECONDS) as limit:
                async with client.connect(self.target, self._watcher, self._route, self._changed.set) as link:
                    await self._refresh_tools(link)
                    limit.reschedule(None)
                    await self._hold_until_lost(link)
        except Exception as error:
            problem = f"It did not start within {START_SECONDS} s." if isinstance(error, TimeoutError) else str(error)
            if self._serving is asyncio.current_task():
                self._drop(error if isinstance(error, Lost) else Lost(problem))

    async def _hold_until_lost(self, link: Link) -> None:
        self._link, self.status, self.error, self.instructions = link, "connected", "", link.instructions
        self._settled.set()
        async with asyncio.TaskGroup() as group:
            helpers = [
                group.create_task(work)
                for work in (self._refresh_tools_on_change(link), link.follow_changes(self._changed.set))
            ]
            await link.ended.wait()
            for helper in helpers:
                helper.cancel()
        if self._link is link:
            self._drop(link.last_words())

    async def _refresh_tools_on_change(self, link: Link) -> None:
        while await self._changed.wait():
            with suppress(Exception):  # The last list stands, and a call will tell what is wrong.
                await self._refresh_tools(link)
            await asyncio.sleep(0.2)

    async def _refresh_tools(self, link: Link) -> None:
        self._changed.clear()
        self.tools = {tool.name: tool for tool in map(self._tool, await link.tools())}

    def _tool(self, remote: RemoteTool) -> Tool[Json, Scope]:
        name = f"{self.name}_{remote.name}"

        async def check(arguments: Json, context: Context) -> None:
            context.deps.guard.refuse_masks("", repr(arguments))
            context.deps.guard.permit(context, name, "*", {"input": arguments}, mutates=not remote.read_only)

        run = partial(self._call, remote.name)
        return Tool(name, remote.description, dict[str, Any], run, check=check, parameters=remote.parameters)

    async def _call(self, tool: str, arguments: Json, context: Context, again: bool = True) -> ToolResult:
        link = await self.ready()
        self.calls += 1
        try:
            return await link.call(tool, arguments)
        except Lost as lost:
            if self._link is link:
                self._drop(lost)
            if lost.refused and again:
                return await self._call(tool, arguments, context, again=False)
            outcome = "" if lost.needs_auth else " The call may have run. The next one starts the server again."
            raise ToolError(f"The MCP server {self.name} was lost. {self.error or lost}{outcome}") from None
        finally:
            self.calls -= 1
            self.used = time.monotonic()
