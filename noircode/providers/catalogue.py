"""Context sizes and prices, from genai-prices.

That package holds about 20 MB once imported, so a child process reads it and the answers are kept on disk.
"""

import asyncio
import json
import logging
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from noircode import __version__
from noircode.config.paths import cache_folder
from noircode.config.private import write_private
from noircode.providers.prices import Price
from noircode.providers.tools import digest

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    id: str
    name: str
    context: int | None = None
    prices: tuple[Price, ...] = ()


class Catalogue:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str], Entry | None] = {}

    async def find(self, provider: str, model: str) -> Entry | None:
        """`provider` is an id in genai-prices, or a URL."""
        if (provider, model) not in self._found:
            self._found[provider, model] = next(iter(await self.entries(provider, [model])), None)
        return self._found[provider, model]

    async def entries(self, provider: str, models: list[str] | None = None) -> list[Entry]:
        """The entries of these models, or of all the provider's current chat models."""
        question = json.dumps([provider, models])
        path = cache_folder() / "catalogue" / f"{digest(_package_versions())}{digest(question)}.json"
        with suppress(OSError, ValueError, TypeError):
            return _entries(path.read_text("utf-8"))
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "noircode.providers.catalogue_reader"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        answer, complaint = await child.communicate(question.encode())
        if child.returncode:
            logger.warning("Cannot read the catalogue of models: %s", complaint.decode(errors="replace"))
            return []
        with suppress(OSError):
            write_private(path, answer.decode())
        return _entries(answer.decode())


def _entries(text: str) -> list[Entry]:
    return [
        Entry(id, name, context, tuple(Price(*price) for price in prices))
        for id, name, context, prices in json.loads(text)
    ]


def _package_versions() -> str:
    """Changes when either package is upgraded."""
    spec = find_spec("genai_prices")
    data = os.stat(Path(spec.origin).with_name("data.py")) if spec and spec.origin else None
    return f"{__version__} {data and (data.st_size, data.st_mtime_ns)}"
