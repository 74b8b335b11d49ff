"""Carry connections from the sandbox's loopback to the servers that were let out of it."""

import asyncio
import ipaddress
import os
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from noircode.workspace import reaper
from noircode.workspace.process import CHUNK
from noircode.workspace.reaper import Family

Address = tuple[str, int]
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_LISTEN = "0A"


class Bridge:
    def __init__(self, sockets_inside: Callable[[], list[socket.socket]]) -> None:
        self._sockets_inside = sockets_inside
        self._servers: dict[Address, list[asyncio.Server]] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self._families: Sequence[Family] = ()
        self._lock = asyncio.Lock()

    async def update(self, families: Sequence[Family]) -> None:
        async with self._lock:
            self._families = families
            wanted = await asyncio.to_thread(listening, families) if families else set()
            for address in self._servers.keys() - wanted:
                for server in self._servers.pop(address):
                    server.close()
            for address in wanted - self._servers.keys():
                await self._open(address)
            if not families and self._connections:
                for connection in self._connections:
                    connection.cancel()
                await asyncio.wait(self._connections)

    async def _open(self, address: Address) -> None:
        servers = self._servers[address] = []
        for inside in await asyncio.to_thread(self._sockets_inside):
            try:
                inside.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                inside.bind((_LOOPBACK[inside.family], address[1]))
            except OSError:  # something inside has that port, and keeps it
                inside.close()
            else:
                servers.append(await asyncio.start_server(partial(self._accept, address), sock=inside))

    def _accept(self, address: Address, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._carry(address, reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _carry(self, address: Address, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The job may have given the port up since, and another program taken it.
        if address in await asyncio.to_thread(listening, self._families):
            with suppress(OSError):
                host_reader, host_writer = await asyncio.open_connection(*address)
                with closing(host_writer):
                    await asyncio.gather(_copy(reader, host_writer), _copy(host_reader, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(CHUNK):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
    except OSError, RuntimeError:
        writer.close()


def listening(families: Sequence[Family]) -> set[Address]:
    """Where these processes accept TCP connections on the host's network."""
    held: set[str] = set()
    for pid in reaper.members(families):
        with suppress(OSError):
            held.update(reaper.link(f"/proc/{pid}/fd/{number}") for number in os.listdir(f"/proc/{pid}/fd"))
    found: set[Address] = set()
    for family, table in ((socket.AF_INET, "/proc/net/tcp"), (socket.AF_INET6, "/proc/net/tcp6")):
        with suppress(OSError):
            for row in map(str.split, Path(table).read_text().splitlines()):
                if row[3] == _LISTEN and f"socket:[{row[9]}]" in held:
                    host, port = row[1].split(":")
                    words = struct.iter_unpack(">I", bytes.fromhex(host))
                    ip = ipaddress.ip_address(b"".join(struct.pack("=I", *word) for word in words))
                    found.add((_LOOPBACK[family] if ip.is_unspecified else str(ip), int(port, 16)))
    return found
