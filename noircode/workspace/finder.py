"""Find files by a few letters of their path, as someone types them."""

import asyncio
import os
import re
import time
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from pathlib import Path

from cachetools import LRUCache

from noircode.workspace.search import Searcher

MAX_FILES = 200_000
LISTING_SECONDS = 3
_CACHED_FOLDERS = 4
_PATIENCE = 0.1  # seconds that a query waits for a fresh listing when there is an older one


class Listing:
    """Paths, shallow and short ones first. Those of folders end with a slash."""

    def __init__(self, files: list[str]) -> None:
        paths = {file for file in files if file.isprintable()}
        folders = paths
        while folders := {folder for path in folders if (folder := path.rpartition("/")[0])}:
            paths = paths | {f"{folder}/" for folder in folders}
        ordered = sorted(paths, key=lambda path: (path.count("/", 0, -1), len(path), path))
        # Whole strings, so that the regular expression engine does the looping and little memory is held.
        self._text = "".join(f"/{path.lower()}\n" for path in ordered)
        self._paths, self._starts = "".join(ordered), array("L", accumulate(map(len, ordered), initial=0))

    def search(self, query: str) -> Iterator[str]:
        """Best first, and lazily: most queries never reach the slower patterns."""
        seen = set()
        for pattern in _patterns(query.lower().removeprefix("./")):
            index = done = 0
            for found in re.finditer(pattern, self._text):
                index += self._text.count("\n", done, found.start())
                done = found.start()
                if index not in seen:
                    seen.add(index)
                    yield self._paths[self._starts[index] : self._starts[index + 1]]


def _patterns(query: str) -> list[str]:
    if not (letters := [re.escape(letter) for letter in query if not letter.isspace()]):
        return ["\n"]
    whole, in_name = re.escape(query.replace("\n", "")), r"[^/\n]*+/?\n"

    def scattered(stops: str) -> str:
        return letters[0] + "".join(f"[^{stops}{letter}]*+{letter}" for letter in letters[1:])

    return [
        rf"/{whole}(\.\w+|/)?\n",
        f"/{whole}{in_name}",
        whole + in_name,
        whole,
        scattered(r"/\n") + in_name,
        scattered(r"\n"),
    ]


@dataclass
class _Cached:
    listing: Listing | None = None
    refresh: asyncio.Task[Listing] | None = None
    took: float = 0
    expires: float = 0


class Finder:
    """A listing is renewed when a query finds it older than ten times what it took to make."""

    def __init__(self) -> None:
        self._cache: LRUCache[Path, _Cached] = LRUCache(_CACHED_FOLDERS)

    async def listing(self, folder: Path, searcher: Searcher) -> Listing:
        cached = self._cache.setdefault(folder, _Cached())
        if cached.refresh is None or (cached.refresh.done() and time.monotonic() >= cached.expires):
            cached.refresh = asyncio.create_task(_refresh(cached, folder, searcher))
        if cached.listing is None:
            return await asyncio.shield(cached.refresh)
        if cached.took < _PATIENCE:
            await asyncio.wait([cached.refresh], timeout=_PATIENCE)
        return cached.listing


async def _refresh(cached: _Cached, folder: Path, searcher: Searcher) -> Listing:
    started = time.monotonic()
    found = await replace(searcher, limit=MAX_FILES, seconds=LISTING_SECONDS).files(folder)
    if not found.complete:  # the top of a huge folder must not be what is missing
        found.items += [path.name + "/" * os.path.isdir(path) for path in islice(folder.iterdir(), 5000)]
    cached.listing = await asyncio.to_thread(Listing, found.items)
    cached.took = time.monotonic() - started
    cached.expires = started + 10 * cached.took
    return cached.listing
