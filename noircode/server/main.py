"""Run the server: take the lock, bind loopback, say where, and serve until told to stop."""

import asyncio
import fcntl
import gc
import json
import logging
import os
import secrets
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from uvicorn.config import Config
from uvicorn.server import Server

from noircode import __version__
from noircode.config.paths import data_folder, service_file, state_folder
from noircode.config.private import write_private
from noircode.config.section import ConfigError
from noircode.config.service import SERVICE_LOCK, Service, lock_file, try_lock
from noircode.server.app import create_app
from noircode.server.state import App, Identity
from noircode.store.contract import StoreError

Ready = Callable[[Service], None]


class CannotServe(Exception):
    pass


def serve(ready: Ready, port: int | None = None, private: bool = False) -> None:
    """A private server takes no lock, leaves no record, and stops when its standard input closes."""
    try:
        with nullcontext() if private else _service_lock():
            listener, password = _listen(0, False) if private else _listen_as_before(port)
            with listener:
                identity = Identity(f"http://127.0.0.1:{listener.getsockname()[1]}", password, private)
                asyncio.run(_serve(listener, identity, ready))
    except (StoreError, ConfigError, OSError) as error:
        raise CannotServe(str(error)) from error


@contextmanager
def _service_lock() -> Iterator[None]:
    with lock_file(SERVICE_LOCK) as descriptor:
        # A client that is checking on the service holds the lock for an instant.
        for _ in range(100):
            if try_lock(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(0.01)
        else:
            raise CannotServe("The service is already running. `noircode service stop` stops it.")
        _withdraw_record(descriptor)
        try:
            yield
        finally:
            _withdraw_record(descriptor)


def _withdraw_record(lock: int) -> None:
    os.truncate(lock, 0)
    service_file().unlink(missing_ok=True)


def _listen(port: int, or_any: bool) -> tuple[socket.socket, str]:
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=512)
    except OSError as error:
        if or_any:
            return _listen(0, False)
        raise CannotServe(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, secrets.token_urlsafe(24)


def _listen_as_before(port: int | None) -> tuple[socket.socket, str]:
    """Keep the port and the password across restarts, so that browsers and scripts can reconnect."""
    path, before = state_folder() / "address.json", {}
    with suppress(FileNotFoundError, ValueError):
        before = json.loads(path.read_bytes())
    listener, fresh = _listen(port or before.get("port", 0), or_any=not port)
    bound = listener.getsockname()[1]
    if bound == before.get("port"):
        return listener, before["password"]
    # Whoever took the old port may have been sent the old password.
    write_private(path, json.dumps({"port": bound, "password": fresh}))
    return listener, fresh


class _Server(Server):
    app: App

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.hub.close()
        await super().shutdown(sockets)
        await self.app.close()

    async def main_loop(self) -> None:
        """Sleep until it is time to stop, where uvicorn would wake ten times a second."""
        await self.app.stop_requested.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self.app.stop_requested.set)
        yield


async def _serve(listener: socket.socket, identity: Identity, ready: Ready) -> None:
    app = App(identity)
    config = Config(
        create_app(app),
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    server.app = app
    try:
        await app.open()
    except BaseException:
        await app.store.close()
        raise
    service = Service(identity.url, os.getpid(), __version__, identity.password)
    if identity.private:
        asyncio.get_running_loop().add_reader(0, _orphaned, app)
    else:
        write_private(service_file(), record := json.dumps(service._asdict()))
        (data_folder() / SERVICE_LOCK).write_text(record)
        app.background.start(app.remote.run(config))
    logging.getLogger(__name__).info("Listening on %s (pid %d, version %s)", *service[:3])
    gc.freeze()
    gc.set_threshold(20_000)  # A request to a model is thousands of objects, and none of them is in a cycle.
    gc.enable()
    ready(service)
    await server.serve([listener])


def _orphaned(app: App) -> None:
    asyncio.get_running_loop().remove_reader(0)
    app.stop_requested.set()
