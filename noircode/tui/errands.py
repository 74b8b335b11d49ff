"""Requests that nobody is waiting for."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from noircode.client.errors import ClientError

if TYPE_CHECKING:
    from noircode.tui.interface import Interface

AFTER_PAINT = 0.4  # seconds


def later(ui: Interface, errand: Callable[[Interface], Awaitable[None]], seconds: float = AFTER_PAINT) -> None:
    """It delays neither the first screen nor leaving, and if the server refuses it, that is no news."""

    async def run() -> None:
        with suppress(ClientError):
            await errand(ui)

    asyncio.get_running_loop().call_later(seconds, lambda: ui.finished.is_set() or ui.spawn(run()))
