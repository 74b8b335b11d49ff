"""Full-text search over all sessions.

The index is a SQLite file of its own, whichever database holds the sessions. It is brought up to date when
someone searches, so turns pay nothing for it, and it can be deleted at any time.
"""

import asyncio
import json
import re
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypedDict

import aiosqlite

from noircode.protocol.messages import Message
from noircode.protocol.text import printable
from noircode.store.contract import StoreError
from noircode.store.driver import Driver

_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS indexed (session TEXT PRIMARY KEY, seq INTEGER);
CREATE TABLE IF NOT EXISTS places (id INTEGER PRIMARY KEY, session TEXT, message TEXT);
CREATE INDEX IF NOT EXISTS places_by_session ON places (session);
CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(text);
"""
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")  # scripts that put no space between words
_BREAK = "\u200b"
_BATCH = 200


class Hit(TypedDict):
    sessionID: str
    messageID: str | None  # None where the title matched
    snippet: str


def _searchable(text: str) -> str:
    return _UNSPACED.sub(f"{_BREAK}\\g<0>{_BREAK}", printable(text))


def _texts(message: Message) -> Iterator[str]:
    match message["type"]:
        case "user":
            yield message["text"]
        case "shell":
            yield from (message["command"], message.get("output", {}).get("output", ""))
        case "assistant":
            for block in message["content"]:
                if block["type"] == "text":
                    yield block["text"]
                elif block["type"] == "tool" and isinstance(arguments := block["state"]["input"], dict):
                    yield from map(str, arguments.values())
                    yield from (item["text"] for item in block["state"].get("content", []) if item["type"] == "text")


class SearchIndex:
    def __init__(self, path: Path, driver: Driver) -> None:
        self._path, self._driver = path, driver
        self._lock = asyncio.Lock()

    async def search(self, query: str, limit: int, session_id: str | None = None) -> list[Hit]:
        """The latest message of each session that holds every word, or every such message of one session."""
        words = [word.replace('"', '""') for word in _searchable(query).split()]
        if not words:
            return []
        match = " ".join(f'"{word}"*' for word in words)
        async with self._opened() as index:
            await self._catch_up(index)
            rows = await index.execute_fetchall(
                """WITH best AS (
                    SELECT MAX(id) AS id FROM texts JOIN places ON id = texts.rowid
                    WHERE texts MATCH :match AND session = COALESCE(:session, session)
                    GROUP BY CASE WHEN :session IS NULL THEN session ELSE id END ORDER BY 1 DESC LIMIT :limit)
                SELECT session, message, snippet(texts, 0, '', '', '…', 20)
                FROM best CROSS JOIN texts ON texts.rowid = best.id JOIN places ON places.id = best.id
                WHERE texts MATCH :match ORDER BY best.id DESC""",
                {"match": match, "session": session_id, "limit": limit},
            )
        return [
            {"sessionID": session, "messageID": message, "snippet": " ".join(text.replace(_BREAK, "").split())[:300]}
            for session, message, text in rows
        ]

    async def forget(self, session_id: str) -> None:
        if self._path.exists():
            async with self._opened() as index:
                await self._drop(index, [session_id])
                await index.commit()

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[aiosqlite.Connection]:
        try:
            self._path.touch(mode=0o600)
            async with self._lock, aiosqlite.connect(self._path, timeout=30) as index:
                await index.executescript(_SCHEMA)
                yield index
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"The search index failed ({error}). Delete {self._path} to rebuild it.") from error

    async def _catch_up(self, index: aiosqlite.Connection) -> None:
        query = "SELECT id, last_seq FROM conversations WHERE directory IS NOT NULL ORDER BY updated_at"
        current = {id: seq for id, seq in await self._driver.read(query)}  # noqa: C416
        indexed = {id: seq for id, seq in await index.execute_fetchall("SELECT session, seq FROM indexed")}  # noqa: C416
        await self._drop(index, [id for id, seq in indexed.items() if current.get(id) != seq])
        stale = [id for id, seq in current.items() if indexed.get(id) != seq]
        for start in range(0, len(stale), _BATCH):
            batch = stale[start : start + _BATCH]
            await self._add(index, [row for id in batch async for row in self._rows(id)])
            await index.executemany("INSERT INTO indexed VALUES (?, ?)", [(id, current[id]) for id in batch])
            await index.commit()
        await index.commit()

    async def _rows(self, session_id: str) -> AsyncIterator[tuple[str, str | None, str]]:
        for (data,) in await self._driver.read("SELECT data FROM conversations WHERE id = :id", id=session_id):
            yield session_id, None, _searchable(json.loads(data).get("title", ""))
        query = "SELECT id, data FROM messages WHERE conversation = :id ORDER BY position"
        for message_id, data in await self._driver.read(query, id=session_id):
            if text := "\n".join(_texts(json.loads(data))):
                yield session_id, message_id, _searchable(text)

    async def _add(self, index: aiosqlite.Connection, rows: list[tuple[str, str | None, str]]) -> None:
        [(last,)] = await index.execute_fetchall("SELECT COALESCE(MAX(id), 0) FROM places")
        numbered = list(enumerate(rows, last + 1))
        await index.executemany("INSERT INTO places VALUES (?, ?, ?)", [(id, *row[:2]) for id, row in numbered])
        await index.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", [(id, row[2]) for id, row in numbered])

    async def _drop(self, index: aiosqlite.Connection, sessions: list[str]) -> None:
        for statement in (
            "DELETE FROM texts WHERE rowid IN (SELECT id FROM places WHERE session = ?)",
            "DELETE FROM places WHERE session = ?",
            "DELETE FROM indexed WHERE session = ?",
        ):
            await index.executemany(statement, [(id,) for id in sessions])
