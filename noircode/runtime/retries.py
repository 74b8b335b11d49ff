"""The one layer that retries a model: the same session, the same model."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable

from noircode.protocol.ids import now_ms
from noircode.protocol.messages import Json
from noircode.runtime.model import ModelError
from noircode.runtime.turn import Turn


def backoff_ms(attempt: int, first: int = 1000, most: int = 60_000) -> int:
    return int(min(most, first * 2 ** min(attempt - 1, 20)) * random.uniform(0.75, 1))


async def with_retries[T](turn: Turn, attempt: Callable[[], Awaitable[T]], subject: Json) -> T:
    """`subject` holds the event fields that say what is being retried."""
    retries = 0
    while True:
        try:
            return await attempt()
        except ModelError as error:
            if error.kind != "transient":
                raise
            retries += 1
            wait = _wait_ms(turn, error, retries)
            turn.emit("session.retry.scheduled", **subject, attempt=retries, at=now_ms() + wait, error=error.failure)
        await turn.commit()
        await asyncio.sleep(wait / 1000)


def _wait_ms(turn: Turn, error: ModelError, retries: int) -> int:
    limits, asked = turn.limits, error.retry_after_ms
    if asked is not None and asked > limits.retry_wait_ms:
        reset = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + min(asked / 1000, 1e9)))
        error.message += f" The provider asks to wait until {reset}. Try again then, or switch models."
        raise error
    if retries > limits.model_retries:
        error.message += f" Gave up after {retries} {'attempt' if retries == 1 else 'attempts'}."
        raise error
    return min(backoff_ms(retries, 500, 30_000), limits.retry_wait_ms) if asked is None else max(asked, 0)
