"""Channels in the server: a thread is a session. They listen apart from the control API."""

import asyncio
import hashlib
import logging
import socket
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace

from starlette.applications import Starlette
from uvicorn.config import Config as ServerConfig
from uvicorn.server import Server

from noircode.agent.errors import Conflict, Invalid
from noircode.agent.sessions import Sessions
from noircode.config.paths import config_file
from noircode.config.schema import Config
from noircode.config.section import ConfigError
from noircode.protocol.sessions import Session
from noircode.protocol.text import printable
from noircode.runtime.channel import Channel, ChannelEvent, Rejected
from noircode.runtime.ingress import Ingress
from noircode.runtime.limits import Limits
from noircode.runtime.outbox import Outbox
from noircode.server.channel_settings import Binding, bind

logger = logging.getLogger(__name__)


def _id(prefix: str, *parts: str) -> str:
    return f"{prefix}_{hashlib.sha256(repr(parts).encode()).hexdigest()[:24]}"


class Threads(Ingress):
    def __init__(self, sessions: Sessions, bindings: Mapping[str, Binding]) -> None:
        super().__init__(sessions.engine)
        self._sessions, self._bindings = sessions, bindings

    def conversation(self, channel: Channel, event: ChannelEvent) -> str:
        project = str(self._bindings[channel.name].project)
        return _id("ses", self.engine.options.queue, channel.name, project, event.thread)

    async def family(self, conversation: str) -> list[str]:
        return await self._sessions.catalog.family(conversation)

    async def accept(self, channel: Channel, event: ChannelEvent) -> None:
        payload = {"text": event.prompt, "metadata": {"channel": channel.name, "sender": event.sender}}
        origin, id = channel.origin(event), _id("msg", channel.name, event.id)
        try:
            session = await self._session(channel, event)
            await self._sessions.submit(session, "user", payload, id=id, origin=origin)
        except Conflict as error:
            raise Rejected(str(error), 429) from None
        except (ConfigError, Invalid) as error:
            logger.error("channels.%s: %s", channel.name, error)
            raise Rejected("The channel is set up wrongly. See `noircode service logs`.", 503) from None

    async def _session(self, channel: Channel, event: ChannelEvent) -> Session:
        id, binding = self.conversation(channel, event), self._bindings[channel.name]
        return await self._sessions.find(id) or await self._sessions.create(
            binding.project,
            id=id,
            title=f"{channel.name}: {' '.join(printable(event.prompt[:200]).split())[:60]}",
            agent=binding.agent,
            metadata={"channel": {"name": channel.name, "thread": event.thread}},
        )


class _Listener(Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the control server's."""
        yield


async def open_channels(config: Config, sessions: Sessions, closing: AsyncExitStack) -> dict[str, str]:
    """Listen and deliver until `closing` closes. Returns the channels' secrets, by label."""
    bindings = {name: bind(name, values) for name, values in config.channels.items()}
    for name, binding in bindings.items():
        if not binding.project.is_dir():
            raise ConfigError(f"{config_file()}: channels.{name}: `project` is not a folder: {binding.project}")
    threads, channels = Threads(sessions, bindings), [binding.channel for binding in bindings.values()]
    for channel in channels:
        closing.push_async_callback(channel.close)
    limits, timeout = Limits(), config.limits.delivery_timeout_ms
    limits = replace(limits, delivery_timeout_ms=timeout or limits.delivery_timeout_ms)
    outbox = Outbox(sessions.store, channels, limits, sessions.engine.options)
    closing.push_async_callback(outbox.stop)
    for address in dict.fromkeys(binding.address for binding in bindings.values()):
        try:
            routes = threads.routes(binding.channel for binding in bindings.values() if binding.address == address)
            family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
            listener = closing.enter_context(socket.create_server(address, family=family))
        except (ValueError, OSError) as error:
            raise ConfigError(f"{config_file()}: channels on {address[0]}:{address[1]}: {error}") from None
        _serve(Starlette(routes=routes), listener, closing)
    outbox.start()
    return {label: secret for binding in bindings.values() for label, secret in binding.secrets.items()}


def _serve(asgi: Starlette, listener: socket.socket, closing: AsyncExitStack) -> None:
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    quiet = ServerConfig(
        asgi, ws="none", lifespan="off", log_config=None, server_header=False, timeout_graceful_shutdown=2
    )
    server = _Listener(quiet)
    serving = asyncio.create_task(server.serve([listener]))

    async def stop() -> None:
        server.should_exit = True
        await serving

    closing.push_async_callback(stop)
