"""Listen for other devices, over TLS, only while one is paired or invited."""

import asyncio
import copy
import logging
import os
import socket
from urllib.parse import urlsplit

import anyio
from uvicorn.config import Config
from uvicorn.server import Server

from noircode.agent.errors import Invalid
from noircode.config.section import ConfigError
from noircode.protocol.ids import now_ms
from noircode.server.pairing import Pairing
lazy from noircode.server.certificate import tls_context

logger = logging.getLogger(__name__)
RETRY_SECONDS = 30


class Remote:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._servers: dict[str, Server] = {}
        self._changed = asyncio.Event()
        self._failing: set[str] = set()

    async def run(self, config: Config) -> None:
        """Keep the listeners in step with the devices, until cancelled. `config` is the loopback server's."""
        self._config = config
        try:
            while True:
                self._changed.clear()
                with anyio.move_on_after(await self._adjust()):
                    await self._changed.wait()
        finally:
            for origin in list(self._servers):
                self._close(origin)

    def review(self) -> None:
        self._changed.set()

    async def listen(self, host: str, port: int = 0) -> str:
        """The origin at which devices reach `host`. Without a port, that of a listener already there."""
        for origin in self._servers:
            if (address := urlsplit(origin)).hostname == host and port in (0, address.port):
                return origin
        config = copy.copy(self._config)
        if not config.loaded:
            config.load()
        config.ssl = tls_context()
        try:
            listener = socket.create_server((host, port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise Invalid(f"Cannot listen on {host}:{port}: {cause}. Give an address of this computer.") from None
        origin = f"https://{host}:{listener.getsockname()[1]}"
        server = Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        self._servers[origin] = server
        return origin

    def _close(self, origin: str) -> None:
        """At once: a polite end to TLS would wait for a phone that is asleep."""
        server = self._servers.pop(origin)
        for listener in server.servers:
            listener.close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()

    async def _adjust(self) -> float | None:
        """Open and close listeners; say in how many seconds to look again."""
        try:
            wanted = [device for device in self._pairing.expected() if device["direct"]]
        except ConfigError as error:
            logger.warning("%s", error)
            wanted = []
        origins = {device["origin"] for device in wanted}
        for origin in self._servers.keys() - origins:
            self._close(origin)
        for origin in origins - self._servers.keys():
            try:
                await self.listen(str(urlsplit(origin).hostname), urlsplit(origin).port or 0)
            except Invalid as error:  # A laptop is not always on the same network.
                if origin not in self._failing:
                    logger.warning("%s", error)
                self._failing.add(origin)
        if origins - self._servers.keys():
            return RETRY_SECONDS
        return min(((device["expires"] - now_ms()) / 1000 for device in wanted), default=None)
