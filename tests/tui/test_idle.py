import asyncio
import threading

import pytest

from noircode.testing import Say
from tests.tui.driving import piloted


@pytest.mark.anyio
async def test_the_spinner_stops_ticking_when_the_turn_ends(noir):
    def ticks():
        timers = asyncio.get_running_loop()._scheduled
        return [timer for timer in timers if not timer.cancelled() and timer._callback == tui.ui.refresh]

    hold = threading.Event()
    noir.model.play(Say([hold, "Done."]))
    async with piloted(noir) as tui:
        await tui.send("go")
        await tui.until(lambda: noir.model.requests and ticks())
        hold.set()
        await tui.until(lambda: tui.turns and not ticks())
