"""Call a provider's API at its pace, and turn its refusals into `DeliveryError`."""

import asyncio
import time
from typing import Any
from urllib.parse import urlsplit

import httpx

from noircode import __version__
from noircode.protocol.retry_after import delay_ms
from noircode.runtime.channel import DeliveryError

LONGEST_WAIT_MS = 24 * 3_600_000


def check_url(name: str, url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError(f"The channel's {name} must be an http or https URL.")
    return url


class Api:
    def __init__(self, provider: str) -> None:
        self._provider = provider
        self._client: httpx.AsyncClient | None = None

    async def request(self, method: str, url: str, **options: Any) -> httpx.Response:
        # `delivery_timeout_ms` bounds the whole attempt.
        self._client = self._client or httpx.AsyncClient(timeout=None, headers={"user-agent": f"noir/{__version__}"})
        try:
            return await self._client.request(method, url, **options)
        except httpx.HTTPError as error:  # Only its kind: the text can quote a header or a URL with a token in it.
            raise DeliveryError(f"Cannot reach {self._provider} ({type(error).__name__}).") from None

    def refusal(self, response: httpx.Response, retry: bool = True, wait_ms: int = 0) -> DeliveryError:
        message = f"{self._provider} answered {response.status_code}: {' '.join(response.text[:300].split())}"
        wait_ms = min(delay_ms(response.headers.get("retry-after", "")) or wait_ms, LONGEST_WAIT_MS)
        return DeliveryError(message.rstrip(": "), retry=retry, retry_after_ms=wait_ms)

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()


class Pace:
    """Keeps this process's messages to one place `interval_ms` apart."""

    def __init__(self, interval_ms: int) -> None:
        self._interval = interval_ms / 1000
        self._free_at: dict[str, float] = {}

    async def wait(self, place: str = "") -> None:
        now = time.monotonic()
        self._free_at = {busy: until for busy, until in self._free_at.items() if until > now}
        turn = self._free_at.get(place, now)
        self._free_at[place] = turn + self._interval
        await asyncio.sleep(turn - now)
