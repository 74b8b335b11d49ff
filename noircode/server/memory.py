"""Give memory back to the system once the server has gone quiet."""

import asyncio
import gc
from collections.abc import Callable
lazy import ctypes

QUIET_SECONDS = 1.5


class Memory:
    def __init__(self, busy: Callable[[], bool]) -> None:
        self._busy = busy
        self._timer: asyncio.TimerHandle | None = None

    def release_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._release)

    def _release(self) -> None:
        if not self._busy():
            gc.collect()
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc keeps what is freed
                trim(0)
