"""The connections that the server holds: one for each server, folder and environment."""

import asyncio
import time
from collections.abc import Mapping
from pathlib import Path

from noircode.config.schema import McpSettings
from noircode.tools.mcp.connection import Connection
from noircode.tools.mcp.target import Target, target_of
from noircode.tools.web import Route
from noircode.workspace.watcher import Watcher

IDLE_SECONDS = 30 * 60
MAX_ENVIRONMENTS = 4  # for one server in one folder


class _Server:
    def __init__(self, settings: McpSettings, code: str | None) -> None:
        self.settings, self.code = settings, code
        self.connections: dict[Target, Connection] = {}


class McpServers:
    def __init__(self, route: Route) -> None:
        self._watcher, self._route = Watcher(), route
        self._folders: dict[Path, dict[str, _Server]] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._sweep: asyncio.TimerHandle | None = None

    def configure(self, location: Path, configured: Mapping[str, McpSettings], code: Mapping[str, str]) -> None:
        """Stop the servers that were changed, switched off or removed. `code` has the digests of a project's."""
        before = self._folders.pop(location, {})
        now = {
            name: _Server(settings, code.get(f"mcp.{name}"))
            for name, settings in configured.items()
            if settings.enabled
        }
        for name, server in before.items():
            if name in now and (now[name].settings, now[name].code) == (server.settings, server.code):
                now[name] = server
            else:
                self._retire(server, list(server.connections.values()))
        if now:
            self._folders[location] = now

    def connections(
        self, location: Path, project: Path, variables: Mapping[str, str], passed: Mapping[str, str]
    ) -> list[Connection]:
        """Those that are new start in the background."""
        found = []
        for name, server in self._folders.get(location, {}).items():
            target = target_of(server.settings, project, variables, passed)
            if target not in server.connections:
                unused = sorted(server.connections.values(), key=lambda other: -other.used)[MAX_ENVIRONMENTS - 1 :]
                self._retire(server, [other for other in unused if not other.calls])
                server.connections[target] = Connection(name, target, self._watcher, self._route)
                server.connections[target].start()
                self._sweep = self._sweep or asyncio.get_running_loop().call_later(IDLE_SECONDS, self._close_idle)
            found.append(server.connections[target])
            found[-1].used = time.monotonic()
        return found

    async def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        for location in list(self._folders):
            self.configure(location, {}, {})
        await asyncio.gather(*self._closing)
        self._watcher.close()

    def _retire(self, server: _Server, connections: list[Connection]) -> None:
        for connection in connections:
            del server.connections[connection.target]
            self._closing.add(task := asyncio.create_task(connection.close()))
            task.add_done_callback(self._closing.discard)

    def _close_idle(self) -> None:
        servers, limit = [s for folder in self._folders.values() for s in folder.values()], time.monotonic()
        for server in servers:
            idle = [c for c in server.connections.values() if not c.calls and c.used + IDLE_SECONDS <= limit]
            self._retire(server, idle)
        left = any(server.connections for server in servers)
        self._sweep = asyncio.get_running_loop().call_later(IDLE_SECONDS / 2, self._close_idle) if left else None
