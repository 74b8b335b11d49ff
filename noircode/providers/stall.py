"""Notice a reply that has stalled."""

import asyncio
from collections.abc import AsyncIterator

from noircode.providers.network import Network


class StallTimer:
    """Keep-alive comments put a stall off, but not for ever."""

    def __init__(self, network: Network) -> None:
        self.begun = False
        self.grace_seconds: float | None = None  # set when the reply is complete; replaces the timeouts
        self._first, self._idle = network.first_byte_timeout_ms / 1000, network.idle_timeout_ms / 1000
        self._clock = asyncio.get_running_loop().time
        self._last_event = self._clock()

    def saw_event(self) -> None:
        self._last_event = self._clock()

    def seconds_left(self) -> float:
        quiet = self._clock() - self._last_event
        if self.grace_seconds is not None:
            return self.grace_seconds - quiet
        if self.begun:
            return min(self._idle, max(self._first, self._idle) - quiet)
        return self._first - quiet

    async def next(self, chunks: AsyncIterator[bytes]) -> bytes | None:
        """Raises `TimeoutError`."""
        async with asyncio.timeout(self.seconds_left()):
            return await anext(chunks, None)
