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
CLAIMS_AT_ONCE = 4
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
        self._renewed, self._streak = 0.0, 0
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
                if await self._claim_some():
                    continue
            except Exception as error:
                logger.warning("Cannot reach the store: %s", error)
            pause = min(self._poll_seconds, self._renew_seconds) if self._running else self._poll_seconds
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._woken.wait()

    async def _claim_some(self) -> bool:
        """Whether more may be due. Through a backlog several claims go at once, and share the wait for the disk."""
        room = self._concurrency - len(self._running) if self._claiming else 0
        claims = [self._claim_one() for _ in range(min(room, 1 + self._streak // 2, CLAIMS_AT_ONCE))]
        if not claims:
            return False
        claimed = [await claims[0]] if len(claims) == 1 else await asyncio.gather(*claims)
        self._streak = self._streak + 1 if all(claimed) else 0
        return all(claimed)

    async def _claim_one(self) -> bool:
        try:
            job = await self._claim()
        except Exception as error:
            logger.warning("Cannot claim from the store: %s", error)
            return False
        if job:
            self._launch(job)
        return job is not None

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
