"""The server's parts, wired together."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass

from noircode.agent.background import Background
from noircode.agent.coder import Coder, seen_secrets
from noircode.agent.recovery import abandon_own, heed_interrupts, private_queue, recover_own
from noircode.agent.sessions import Sessions
from noircode.agent.subagents import Subagents
from noircode.agent.titles import Titles
from noircode.agent.undo import Reverts
from noircode.config.paths import data_folder
from noircode.config.private import private_folder
from noircode.protocol.events import Event
from noircode.runtime.engine import Engine, WorkerOptions
from noircode.runtime.turn import Services
from noircode.server.database import choose_database, startup_config
from noircode.server.hub import Hub
from noircode.server.memory import Memory
from noircode.server.pairing import Pairing
from noircode.server.remote import Remote
from noircode.store.catalog import Catalog
from noircode.store.contract import Job
from noircode.store.search import SearchIndex
from noircode.tools.changes import recover_writes
lazy from noircode.server.channels import open_channels


@dataclass(frozen=True)
class Identity:
    url: str
    password: str
    private: bool  # serves one `run --standalone`, beside the service


class App:
    """What a route receives as `app`."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.stop_requested = asyncio.Event()
        self._config, self._channels = startup_config(), AsyncExitStack()
        self.store, host, secrets = choose_database(self._config)
        queue = private_queue(host) if identity.private else host
        self.catalog = Catalog(self.store.driver)
        self.hub = Hub(queue, self.catalog)
        self.coder = Coder(data_folder(), identity.password)
        self.coder.secrets |= secrets
        services = Services(self.store, self.hub.log)
        self.engine = Engine(services, self.coder.handle, WorkerOptions(queue, concurrency=128, poll_ms=10_000))
        self.sessions = Sessions(self.engine, self.catalog, self.coder)
        self.pairing = Pairing()
        self.remote = Remote(self.pairing)
        self.search = SearchIndex(data_folder() / "search.db", self.store.driver)
        self.background, self.memory = Background(), Memory(lambda: self.engine.busy)
        self.coder.subagents = subagents = Subagents(self.sessions, self.background)
        titles, plugins = Titles(self.sessions, self.background), self.coder.extensions.events
        self.hub.observers += [subagents.observe, titles.observe, plugins.observe, self._unindex]
        self.engine.after_job.append(self._after_job)

    def _after_job(self, job: Job) -> None:
        self.memory.release_soon()
        if not self.stop_requested.is_set():
            self.background.start(self.sessions.unblock(job.conversation))

    def _unindex(self, event: Event) -> None:
        if event["type"] == "session.deleted":
            self.background.start(self.search.forget(event["data"]["sessionID"]))

    async def open(self) -> None:
        private_folder(data_folder())
        await self.hub.open()
        recover_writes()
        if not self.identity.private:
            await Reverts.recover(self.sessions)
            await recover_own(self.sessions)
        if self._config and self._config.channels and not self.identity.private:
            self.coder.secrets |= await open_channels(self._config, self.sessions, self._channels)
        seen_secrets.update((secret, label) for label, secret in self.coder.secrets.items())
        self.engine.start()
        if self.identity.private:
            self.background.start(heed_interrupts(self.sessions))

    async def close(self) -> None:
        """The service's turns carry on at its next start; a private server's end with it."""
        try:
            if self.identity.private:
                await abandon_own(self.sessions)
        finally:
            await self._channels.aclose()
            await self.engine.stop()
            await self.background.close()
            await self.coder.close()
            await self.store.close()
