"""Claim jobs, keep their leases alive, and run each in a task."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from noircode.store.contract import DEFAULT_QUEUE, Job, StoreError

logger = logging.getLogger(__name__)
LONGEST_TIMER_MS = 60_000  # Polling finds what is due later.


@dataclass(frozen=True)
class WorkerOptions:
    queue: str = DEFAULT_QUEUE
    concurrency: int = 32
    lease_ms: int = 30_000
    poll_ms: int = 1_000  # only for what no wake-up announces, such as an expired lease
    id: str = field(default_factory=lambda: f"{socket.gethostname()}:{os.getpid()}:{os.urandom(3).hex()}")

    def __post_init__(self) -> None:
        if min(self.concurrency, self.lease_ms, self.poll_ms) < 1:
            raise ValueError("A worker's concurrency, lease_ms and poll_ms must each be at least 1.")


class Worker:
    def __init__(
        self,
        claim: Callable[[], Awaitable[Job | None]],
        renew: Callable[[Job], Awaitable[bool]],
        run: Callable[[Job], Coroutine[Any, Any, None]],
        *,
        lease_ms: int,
        poll_ms: int,
        concurrency: int,
    ) -> None:
        self._claim, self._renew, self._run = claim, renew, run
        self._renew_seconds, self._poll_seconds = lease_ms / 3000, poll_ms / 1000
        self._concurrency = concurrency
        self._running: dict[asyncio.Task[None], Job] = {}
        self._renewed = 0.0
        self._woken = asyncio.Event()
        self._polling: asyncio.Task[None] | None = None
        self._claiming, self._stopping = True, False

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def start(self) -> None:
        self._polling = self._polling or asyncio.create_task(self._poll())

    def wake(self, after_ms: int = 0) -> None:
        if not after_ms:
            self._woken.set()
        elif after_ms <= LONGEST_TIMER_MS:
            asyncio.get_running_loop().call_later(after_ms / 1000 + 0.005, self._woken.set)

    async def stop(self, grace_ms: int = 0) -> None:
        """Claim no more. A job that is still running after `grace_ms` hands its lease back."""
        self._claiming = False
        if grace_ms and self._running:
            await asyncio.wait(self._running, timeout=grace_ms / 1000)
        self._stopping = True
        self.wake()
        if self._polling:
            await self._polling
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _poll(self) -> None:
        while not self._stopping:
            self._woken.clear()
            try:
                # Renewing first keeps a laptop that slept from taking over its own jobs.
                await self._renew_leases()
                if self._claiming and len(self._running) < self._concurrency and (job := await self._claim()):
                    self._launch(job)
                    continue
            except Exception as error:
                logger.warning("Cannot reach the store: %s", error)
            pause = min(self._poll_seconds, self._renew_seconds) if self._running else self._poll_seconds
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._woken.wait()

    async def _renew_leases(self) -> None:
        now = time.time()  # Unlike the monotonic clock, this counts sleep.
        if self._running and abs(now - self._renewed) < self._renew_seconds * 0.9:
            return
        for task, job in list(self._running.items()):
            if not task.done() and not await self._renew(job) and not task.cancelling():
                task.cancel()
        self._renewed = now

    def _launch(self, job: Job) -> None:
        for task, earlier in self._running.items():
            if earlier.id == job.id:
                task.cancel()
        task = asyncio.create_task(self._run(job))
        self._running[task] = job
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        job = self._running.pop(task)
        if not task.cancelled() and (error := task.exception()):
            trace = None if isinstance(error, StoreError) else error
            logger.error("Job %s stopped, and runs again when its lease ends: %s", job.id, error, exc_info=trace)
        if len(self._running) == self._concurrency - 1:
            self.wake()
