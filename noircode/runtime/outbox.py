"""Deliver queued output. It is claimed, retried and settled apart from the turn that wrote it."""

import asyncio
import hashlib
import logging
from collections.abc import Iterable
from contextlib import suppress

from noircode.runtime.channel import Channel, DeliveryError, Output
from noircode.runtime.limits import Limits
from noircode.runtime.retries import backoff_ms
from noircode.runtime.worker import Worker, WorkerOptions
from noircode.store.contract import Direction, Job, RuntimeStore, StoreError

logger = logging.getLogger(__name__)
CONCURRENCY = 16
LONGEST_WAIT_MS = 3_600_000


class Outbox:
    def __init__(
        self, store: RuntimeStore, channels: Iterable[Channel], limits: Limits, options: WorkerOptions
    ) -> None:
        self._store, self._limits = store, limits
        self._channels = {channel.name: channel for channel in channels}
        self._worker = Worker(
            lambda: store.claim_outbound(options.id, options.lease_ms, options.queue),
            lambda job: store.renew_outbound(job, options.lease_ms),
            self._deliver,
            lease_ms=options.lease_ms,
            poll_ms=options.poll_ms,
            concurrency=CONCURRENCY,
        )

    def start(self) -> None:
        self._store.watch(self._wake)
        self._worker.start()

    async def stop(self, grace_ms: int = 0) -> None:
        await self._worker.stop(grace_ms)

    def _wake(self, direction: Direction) -> None:
        if direction == "outbound":
            self._worker.wake()

    async def _deliver(self, job: Job) -> None:
        try:
            await self._send(job)
        except asyncio.CancelledError:
            with suppress(StoreError):
                await self._store.retry_outbound(job, 0, "The worker stopped.")
            raise
        except DeliveryError as error:
            await self._failed(job, error)
        except Exception as error:
            logger.exception("A channel failed on %s", job.id)
            await self._failed(job, DeliveryError(f"{type(error).__name__}: {error}"))
        else:
            await self._store.complete_outbound(job)

    async def _send(self, job: Job) -> None:
        payload, origin = job.payload, job.payload["origin"]
        if job.attempts > self._limits.delivery_attempts:
            raise DeliveryError("The worker stopped during the last attempt.")
        if origin["channel"] not in self._channels:
            raise DeliveryError(f"This worker has no channel {origin['channel']!r}.")
        key = f"out_{hashlib.sha256(job.id.encode()).hexdigest()[:32]}"
        output = Output(key, origin["to"], payload["text"], payload["kind"], job.epoch > 1, payload.get("request"))
        seconds = self._limits.delivery_timeout_ms / 1000
        try:
            async with asyncio.timeout(seconds):
                await self._channels[origin["channel"]].send(output)
        except TimeoutError:
            raise DeliveryError(f"There was no answer within {seconds:g} s (delivery_timeout_ms).") from None

    async def _failed(self, job: Job, error: DeliveryError) -> None:
        if error.retry and job.attempts < self._limits.delivery_attempts:
            delay = max(error.retry_after_ms, backoff_ms(job.attempts, 500, LONGEST_WAIT_MS))
            logger.warning("Reply %s goes again in %.1f s: %s", job.id, delay / 1000, error)
            await self._store.retry_outbound(job, delay, str(error))
            self._worker.wake(delay)
        else:
            logger.error("Reply %s is dead: %s", job.id, error)
            await self._store.complete_outbound(job, str(error))
